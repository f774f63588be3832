package agent

import (
	"math/rand/v2"
	"strings"
	"sync/atomic"
)

// regulars remembers the headers of busy catalogued bots, one for each length.
type regulars [256]atomic.Pointer[regular]

type regular struct {
	header string
	client Client
}

func (r *regulars) find(header string) (_ Client, found bool) {
	if known := r[uint8(len(header))].Load(); known != nil && known.header == header {
		return known.client, true
	}
	return Client{}, false
}

// offer takes few, so that a flood of new headers costs next to nothing.
func (r *regulars) offer(header string, client Client) {
	if client.Catalogued() && rand.Uint32()%128 == 0 { //nolint:gosec // no secret
		r[uint8(len(header))].Store(&regular{strings.Clone(header), client})
	}
}
