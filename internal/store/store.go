// Package store keeps what must be remembered between requests.
package store

import (
	"net/netip"
	"time"
)

// DefaultMaxEntries bounds each table unless the configuration does.
const DefaultMaxEntries = 250_000

// Key is whose a clock is.
type Key struct {
	Host string
	// Name is the bot's, in lower case.
	Name string
	// Network is the zero value for all of the bot's addresses.
	Network netip.Prefix
	// Catalogued keys are kept apart, where a flood of made-up names cannot push them out.
	Catalogued bool
}

// Pace is the rate at which a client may ask.
type Pace struct {
	Delay time.Duration
	// Burst is how many requests may come at once after a rest; at least 1.
	Burst int
	// MaxWait is how far ahead a turn may be booked.
	MaxWait time.Duration
}

// Turn is the answer to a request for one.
type Turn struct {
	// Wait is the time until the turn: zero if it is now.
	Wait    time.Duration
	Granted bool
}
