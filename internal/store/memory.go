package store

import (
	"hash/maphash"
	"time"

	"github.com/caddyrobots/caddy-robots/internal/lru"
)

// Memory is the store of one process.
type Memory struct {
	clocks tiers[clock]
}

// NewMemory returns a store whose tables hold at most maxEntries each.
func NewMemory(maxEntries int) *Memory {
	return &Memory{clocks: newTiers[clock](maxEntries)}
}

// Resize changes the bound of the tables.
func (m *Memory) Resize(maxEntries int) { m.clocks.resize(maxEntries) }

// Take asks for a turn. A refusal costs none.
func (m *Memory) Take(now time.Time, key Key, pace Pace) (turn Turn) {
	m.clocks.update(key, func(old clock) (next clock, changed bool) {
		next, turn = old.take(now.UnixNano(), pace)
		return next, next != old
	})
	return turn
}

// GiveBack returns a turn that was granted.
func (m *Memory) GiveBack(key Key) {
	m.clocks.update(key, func(old clock) (clock, bool) { return old.giveBack(), old != clock{} })
}

// tiers is a table in two halves, one for catalogued names and one for the rest.
// It keeps a key's hash, under a secret seed, and none of a client's text.
type tiers[V any] struct {
	seed              maphash.Seed
	catalogued, other *lru.Table[uint64, V]
}

func newTiers[V any](size int) tiers[V] {
	return tiers[V]{maphash.MakeSeed(), lru.New[uint64, V](size / 2), lru.New[uint64, V](size / 2)}
}

func (t tiers[V]) update(key Key, change func(V) (V, bool)) {
	table := t.other
	if key.Catalogued {
		table = t.catalogued
	}
	table.Update(maphash.Comparable(t.seed, key), change)
}

func (t tiers[V]) resize(size int) {
	t.catalogued.Resize(size / 2)
	t.other.Resize(size / 2)
}
