package robots

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddyrobots/caddy-robots/internal/ban"
	"github.com/caddyrobots/caddy-robots/internal/policy"
	"github.com/caddyrobots/caddy-robots/internal/store"
)

// Ban configures the banning of repeat offenders. A disallowed request is a
// strike, and so is a second 429 before the same turn. Search engines earn none.
type Ban struct {
	// How many strikes earn a ban. Default: 10.
	After int `json:"after,omitempty"`

	// How long a strike counts. Default: 10m.
	Within caddy.Duration `json:"within,omitempty"`

	// How long a first ban lasts. Each repeat doubles it. Default: 1h.
	For caddy.Duration `json:"for,omitempty"`

	// The longest ban. Default: 7d, or `for` if that is longer.
	Max caddy.Duration `json:"max,omitempty"`

	// `bot` bans the offender's name at its address. `address` also bans
	// browsers and other crawlers there, search engines aside. Default: `bot`.
	Scope string `json:"scope,omitempty"`

	// What a banned bot gets. A banned browser always gets a page on which
	// it can lift the ban. Default: deny with 403.
	Action *Action `json:"action,omitempty"`
}

const (
	scopeBot     = "bot"
	scopeAddress = "address"

	defaultGrace = 24 * time.Hour
)

func (b *Ban) parse(d *caddyfile.Dispenser) error {
	if err := parseBlock(d,
		countOption("after", &b.After, unlimited),
		durationOption("within", &b.Within),
		durationOption("for", &b.For),
		durationOption("max", &b.Max),
		choiceOption("scope", &b.Scope, scopeBot, scopeAddress),
		actionOption("action", &b.Action),
	); err != nil {
		return err
	}
	return b.validate()
}

func (b *Ban) validate() error {
	switch {
	case b == nil:
		return nil
	case b.After < 0 || b.Within < 0 || b.For < 0 || b.Max < 0:
		return errors.New("ban: expected after, within, for and max above zero")
	case b.Max != 0 && b.Max < b.For:
		return errors.New("ban: expected a max that is no shorter than for")
	case time.Duration(max(b.Within, b.For, b.Max)) > ban.Longest:
		return errors.New("ban: expected durations of at most 3650d")
	}
	return cmp.Or(oneOf("ban scope", cmp.Or(b.Scope, scopeBot), scopeBot, scopeAddress), b.Action.validate())
}

func (b *Ban) action() *Action {
	if b == nil {
		return nil
	}
	return b.Action
}

func (h *Handler) parseGrace(args []string) error {
	grace, err := caddy.ParseDuration(args[0])
	if err != nil || grace < 0 {
		return fmt.Errorf("bad grace %q: expected a duration, such as 24h, or 0", args[0])
	}
	h.Grace = new(caddy.Duration(grace))
	return nil
}

func (h *Handler) punishment() (p policy.Punishment, err error) {
	// The trap alone bans with the defaults, and counts no strikes.
	b := cmp.Or(h.Ban, new(Ban))
	if h.Ban != nil {
		p.Strikes = store.Limit{After: cmp.Or(b.After, 10), Within: orDefault(b.Within, 10*time.Minute)}
	}
	p.Term.First = orDefault(b.For, time.Hour)
	p.Term.Max = orDefault(b.Max, max(p.Term.First, 7*24*time.Hour))
	p.WholeAddress = b.Scope == scopeAddress

	if p.Grace = defaultGrace; h.Grace != nil {
		p.Grace = time.Duration(*h.Grace)
	}
	if p.Grace < 0 {
		return p, errors.New("expected a grace of zero or more")
	}
	if h.Trap != "" {
		p.Trap, err = policy.ParseTrap(h.Trap)
	}
	return p, err
}

func (h *Handler) validatePunishment() error {
	_, err := h.punishment()
	return cmp.Or(err, h.Ban.validate())
}
