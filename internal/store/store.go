// Package store keeps the clocks that enforce Crawl-delay, and the strikes that lead to a ban.
package store

import (
	"net/netip"
	"time"

	"github.com/caddyrobots/caddy-robots/internal/origin"
)

// DefaultMaxEntries bounds each table unless the configuration does.
const DefaultMaxEntries = 250_000

// Store keeps clocks and strikes. Each call is atomic. None fails: a store that
// cannot reach its backend answers from what it knows by itself.
type Store interface {
	// Take asks for a turn. A refusal costs none.
	Take(now time.Time, key Key, pace Pace) Turn
	// GiveBack returns a turn that was granted.
	GiveBack(key Key)
	// Strike counts a strike. If that reaches the limit, the count starts afresh
	// and reached is called: perhaps after Strike has returned, and perhaps twice.
	Strike(now time.Time, key Key, limit Limit, reached func())
}

// Key identifies the client that a clock or a strike belongs to.
type Key struct {
	Host string
	// Name is the bot's, in lower case.
	Name string
	// Network is the zero value for all of the bot's addresses.
	Network netip.Prefix
	// Identity keeps the clocks of a true bot and of its impostors apart.
	Identity origin.Identity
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
	// Slack is how early a request may seem, beyond a tenth of the delay, as its time was rounded.
	Slack time.Duration
}

// Turn is the answer to a request for one.
type Turn struct {
	// Wait is the time until the turn: zero if it is now.
	Wait    time.Duration
	Granted bool
}
