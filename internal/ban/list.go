package ban

import (
	"crypto/rand"
	"hash/maphash"
	"math"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/caddyrobots/caddy-robots/internal/origin"
)

const shortestMemory = 24 * time.Hour

// Change is a new version of a record.
type Change struct {
	*Ban
	// Own is set if it was decided here, and not read from disk or another server.
	Own bool
}

// List holds bans. It is safe for concurrent use.
type List struct {
	seed maphash.Seed
	// presence counts records by a hash of their network, so that a client at
	// an address with no ban takes no lock.
	presence [1 << 16]atomic.Int32
	size     atomic.Int32

	mu       sync.Mutex
	tiers    [tiers]*simplelru.LRU[uint64, *Ban]
	watchers []*func(Change)
	swept    time.Time
	limit    int
}

// NewList returns a list of at most limit records.
func NewList(limit int) *List {
	l := &List{seed: maphash.MakeSeed(), limit: limit}
	onRemove := func(_ uint64, b *Ban) { l.count(b, -1) }
	for i := range l.tiers {
		l.tiers[i], _ = simplelru.NewLRU(math.MaxInt, onRemove) // it neither fails nor fills: makeRoom drops first
	}
	return l
}

// SetLimit changes the bound. A list that is over it shrinks as bans are added.
func (l *List) SetLimit(limit int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.limit = limit
}

// Limit returns the bound.
func (l *List) Limit() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.limit
}

// Watch has each change passed to watcher, in order. It must not block, or call the list.
func (l *List) Watch(watcher func(Change)) (stop func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.watchers = append(l.watchers, &watcher)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.watchers = slices.DeleteFunc(l.watchers, func(other *func(Change)) bool { return other == &watcher })
	}
}

// Len returns the number of records, in force or not.
func (l *List) Len() int { return int(l.size.Load()) }

func (l *List) presenceOf(network netip.Prefix) *atomic.Int32 {
	return &l.presence[uint16(maphash.Comparable(l.seed, network))]
}

func (l *List) count(b *Ban, change int32) {
	l.presenceOf(b.Network).Add(change)
	l.size.Add(change)
}

func (l *List) remove(b *Ban) { l.tiers[b.tier()].Remove(l.key(b.Subject)) }

func (l *List) key(s Subject) uint64 { return maphash.Comparable(l.seed, s) }

func (l *List) record(s Subject) *Ban {
	key := l.key(s)
	for _, tier := range l.tiers {
		if b, found := tier.Peek(key); found {
			return b
		}
	}
	return nil
}

// Record returns a subject's record, in force or not, or nil.
func (l *List) Record(s Subject) *Ban {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.record(s)
}

// Find returns the ban in force on a subject, at its host or at all hosts, or nil.
func (l *List) Find(now time.Time, s Subject) *Ban {
	if l.presenceOf(s.Network).Load() == 0 {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s.Host = range [...]string{Any, s.Host} {
		if b := l.record(s); b != nil && b.InForce(now) {
			l.tiers[b.tier()].Get(l.key(s))
			return b
		}
	}
	return nil
}

// Impose starts a ban with the subject and reasons of draft. It returns the ban
// that is then in force, or nil if there is no room. Only a ban by hand replaces one in force.
func (l *List) Impose(now time.Time, draft Ban, term Term) *Ban {
	l.mu.Lock()
	defer l.mu.Unlock()
	b, now := &draft, now.UTC()
	b.Host, b.Bot, b.Rule = strings.Clone(b.Host), storable(b.Bot), storable(b.Rule)
	b.Since, b.Updated, b.Count = now, now, 1
	b.Unlisted = b.Unlisted || b.Reason != ByHand && b.Network.IsValid() && l.presenceOf(b.Network).Load() >= crowded
	if last := l.record(b.Subject); last != nil && now.Before(last.Forget) {
		if last.InForce(now) && b.Reason != ByHand {
			return last
		}
		b.Count, b.Updated, b.Forget = last.Count+1, last.nextVersion(now), last.Forget
	}
	b.Until = now.Add(term.length(b.Count))
	if forget := b.Until.Add(max(term.Max, shortestMemory)); forget.After(b.Forget) {
		b.Forget = forget
	}
	if b.Bot == Browser {
		b.Secret = rand.Text()
	}
	if !l.put(now, Change{b, true}) {
		return nil
	}
	return b
}

// storable returns a copy that JSON leaves unchanged, and that does not keep a whole header or file in memory.
func storable(text string) string { return strings.Clone(strings.ToValidUTF8(text, "\uFFFD")) }

// Extend puts the browsers and the other crawlers at a ban's address under it too, for as long.
func (l *List) Extend(now time.Time, b *Ban) {
	length := b.Until.Sub(now)
	for _, name := range [...]string{Browser, Any} {
		if name != b.Bot {
			neighbours := Subject{b.Host, name, origin.NetworkOf(b.Address)}
			l.Impose(now, Ban{Subject: neighbours, Address: b.Address, Reason: b.Reason, Rule: b.Rule, Cause: b.Bot, Unlisted: b.Unlisted}, Term{length, length})
		}
	}
}

// nextVersion is later than the record even if the clock of the server that wrote it runs ahead.
func (b *Ban) nextVersion(now time.Time) time.Time {
	if soonest := b.Updated.Add(time.Millisecond); now.Before(soonest) {
		return soonest
	}
	return now
}

// Lift ends a subject's ban, and returns its new record, or nil if it had none
// in force. With pardon, its next ban is a first one again.
func (l *List) Lift(now time.Time, s Subject, pardon bool) *Ban {
	l.mu.Lock()
	defer l.mu.Unlock()
	last := l.record(s)
	if last == nil || !last.InForce(now) {
		return nil
	}
	b := *last
	b.Lifted, b.Updated = true, last.nextVersion(now.UTC())
	if pardon {
		b.Count = 0
	}
	l.put(now, Change{&b, true})
	return &b
}

// Merge takes a record from disk or from another server, unless the list has a later one.
func (l *List) Merge(now time.Time, b *Ban) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if last := l.record(b.Subject); now.Before(b.Forget) && (last == nil || b.Updated.After(last.Updated)) {
		l.put(now, Change{b, false})
	}
}

func (l *List) put(now time.Time, c Change) bool {
	if last := l.record(c.Subject); last != nil {
		l.remove(last)
	} else if !l.makeRoom(now, c) {
		return false
	}
	l.tiers[c.tier()].Add(l.key(c.Subject), c.Ban)
	l.count(c.Ban, 1)
	for _, watcher := range l.watchers {
		(*watcher)(c)
	}
	return true
}

func (l *List) records() (all []*Ban) {
	for _, tier := range l.tiers {
		all = append(all, tier.Values()...)
	}
	return all
}

func (l *List) matching(keep func(*Ban) bool) []*Ban {
	l.mu.Lock()
	all := l.records()
	l.mu.Unlock()
	return slices.DeleteFunc(all, func(b *Ban) bool { return !keep(b) })
}

// Records returns all that must still be remembered.
func (l *List) Records(now time.Time) []*Ban {
	return l.matching(func(b *Ban) bool { return now.Before(b.Forget) })
}

// InForce returns the bans in force, in no order.
func (l *List) InForce(now time.Time) []*Ban {
	return l.matching(func(b *Ban) bool { return b.InForce(now) })
}
