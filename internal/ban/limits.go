package ban

import "time"

// Who gives way when the list is full.

const (
	sweepInterval = time.Minute
	// An address with this many records may be making up hosts.
	crowded = 32
)

// The tiers of the list. A record can push out only those of its own tier or a lower one.
const (
	unlisted = iota
	listed
	byHand
	tiers
)

func (b *Ban) tier() int {
	switch {
	case b.Reason == ByHand:
		return byHand
	case b.Unlisted:
		return unlisted
	}
	return listed
}

// makeRoom never drops a ban in force for a name that a client made up, and gives such names half the list at most.
func (l *List) makeRoom(now time.Time, c Change) bool {
	full := func() bool { return l.Len() >= l.limit || c.Unlisted && l.tiers[unlisted].Len() >= (l.limit+1)/2 }
	if full() && now.Sub(l.swept) >= sweepInterval {
		l.swept = now
		for _, old := range l.records() {
			if !now.Before(old.Until) {
				l.remove(old)
			}
		}
	}
	if c.Unlisted || !c.InForce(now) {
		return !full()
	}
	for tier := unlisted; tier <= c.tier() && full(); {
		// What was dropped once, and is read again, must not push out what came after it.
		if _, old, found := l.tiers[tier].GetOldest(); found && (c.Own || tier < c.tier() || old.Updated.Before(c.Updated)) {
			l.remove(old)
		} else {
			tier++
		}
	}
	return !full()
}
