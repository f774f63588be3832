package policy

import (
	"time"

	"github.com/caddyrobots/caddy-robots/internal/ban"
	"github.com/caddyrobots/caddy-robots/internal/store"
	"github.com/caddyrobots/caddy-robots/internal/syntax"
	"github.com/caddyrobots/caddy-robots/robotstxt"
)

// Decision is a verdict with its reasons.
type Decision struct {
	// Group is the group that binds the client, if any.
	Group *robotstxt.Group
	// Line is the line of the file that decided, if any.
	Line robotstxt.Line
	// Clock is the clock that gave the request a turn, if any did.
	Clock *store.Key
	// Ban is the ban that refuses the request, if one does.
	Ban *ban.Ban
	// Wait is the time until the client's turn. An allowed request must be held for that long.
	Wait time.Duration
	// Delay is the one that is enforced on the client, if any is.
	Delay   time.Duration
	Verdict Verdict
	// Resolved is set for a URL that is forbidden only as a file server resolves it.
	Resolved bool
	// TooLong is set for a URL that is refused for its length alone.
	TooLong bool
}

// Rule returns the start of the line that decided, or that earned the ban.
func (d *Decision) Rule() string {
	if d.Ban != nil {
		return d.Ban.Rule
	}
	return syntax.Clip(d.Line.Text)
}
