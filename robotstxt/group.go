package robotstxt

import (
	"time"

	"github.com/caddyrobots/caddy-robots/internal/match"
)

// Group is all that a file says to one name, its repeated groups merged.
type Group struct {
	name  string
	rules []rule // of the whole file; sets refer to them by index
	sets  []*match.Set
	pace  pace
}

// Line is a line of the file. The zero value is no line.
type Line struct {
	Number int    // from 1
	Text   string // as written, without its comment
}

// Result is a group's answer about one URL.
type Result struct {
	// Line is the deciding rule, if any rule matched.
	Line    Line
	Allowed bool
	// Resolved is set when the URL is allowed as it was spelled, but a
	// file server would resolve it to one that is not.
	Resolved bool
}

type rule struct {
	text, value string
	line        int32
	allow       bool
}

// Name returns the group's name in lower case.
func (g *Group) Name() string { return g.name }

// CrawlDelay returns the time to leave between requests, and the line that asks
// for it. Of several lines the shortest holds, and Request-rate counts only
// where there is no Crawl-delay.
func (g *Group) CrawlDelay() (time.Duration, Line) { return g.pace.delay, g.pace.line }

// Check judges a URL, as it was spelled and as a file server resolves it. The
// longest matching rule decides, and Allow wins a tie.
func (g *Group) Check(url URL) Result {
	var asSent *rule
	if !isProtected(url.sent) {
		asSent = g.longest(url.sent)
	} else if url.AlwaysAllowed() {
		return Result{Allowed: true}
	}
	result := asSent.result()
	if !result.Allowed || url.oddities == 0 || asSent != nil && url.oddities.spelledBy(asSent.value) {
		return result
	}
	if resolved := g.longest(url.resolved).result(); !resolved.Allowed && !isProtected(url.resolved) {
		resolved.Resolved = true
		return resolved
	}
	return result
}

func (g *Group) longest(url string) *rule {
	if id, found := match.Longest(url, g.sets...); found {
		return &g.rules[id]
	}
	return nil
}

func (r *rule) result() Result {
	if r == nil {
		return Result{Allowed: true}
	}
	return Result{Line: Line{int(r.line), r.text}, Allowed: r.allow}
}

type pace struct {
	delay    time.Duration
	line     Line
	fromRate bool
}

func (p *pace) merge(other pace) {
	if other.line.Number == 0 {
		return
	}
	outranks := p.fromRate && !other.fromRate
	shorter := p.fromRate == other.fromRate && other.delay < p.delay
	if p.line.Number == 0 || outranks || shorter {
		*p = other
	}
}
