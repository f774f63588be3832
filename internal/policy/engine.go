// Package policy decides what happens to a request. The server and the commands
// share it. It takes the time as an argument, and neither logs nor answers.
package policy

import (
	"fmt"
	"time"

	"github.com/caddyrobots/caddy-robots/internal/agent"
	"github.com/caddyrobots/caddy-robots/internal/store"
	"github.com/caddyrobots/caddy-robots/robotstxt"
)

// Engine is a site's policy. It is safe for concurrent use.
type Engine struct {
	Store   *store.Memory
	Pacing  Pacing
	ApplyTo ApplyTo
}

// Pacing is how Crawl-delay is enforced.
type Pacing struct {
	// MaxWait is how long a request may be held for its turn.
	MaxWait              time.Duration
	Burst                int
	Off                  bool
	IncludeSearchEngines bool
}

// ApplyTo says who besides crawlers is bound by the * group.
type ApplyTo struct{ Fetchers, Tools bool }

// ParseApplyTo reads a list of "fetchers" and "tools".
func ParseApplyTo(words []string) (ApplyTo, error) {
	var a ApplyTo
	for _, word := range words {
		switch word {
		case "fetchers":
			a.Fetchers = true
		case "tools":
			a.Tools = true
		default:
			return a, fmt.Errorf("unknown class %q: expected fetchers or tools", word)
		}
	}
	return a, nil
}

// MayBind reports whether any file could bind the client. If not, none need be loaded.
func (e *Engine) MayBind(client agent.Client) bool {
	return client.Name != "" || e.readsStar(client)
}

func (e *Engine) readsStar(client agent.Client) bool {
	switch client.Class {
	case agent.Crawler:
		return !client.Is(agent.IgnoresStar)
	case agent.Fetcher:
		return e.ApplyTo.Fetchers
	case agent.Tool:
		return e.ApplyTo.Tools
	default:
		return false
	}
}

// Group returns the group that binds a client, or nil. So does a nil file.
func (e *Engine) Group(file *robotstxt.File, client agent.Client) *robotstxt.Group {
	if file == nil {
		return nil
	}
	for _, name := range client.Names() {
		if group := file.Group(name); group != nil && name != "*" {
			return group
		}
	}
	if e.readsStar(client) {
		return file.Group("*")
	}
	return nil
}

// Delay returns the delay that is enforced on a client under a group: zero if none is.
func (e *Engine) Delay(group *robotstxt.Group, client agent.Client) (time.Duration, robotstxt.Line) {
	// Days of 429s take a site out of the index of an engine that never reads the line.
	spared := client.Is(agent.IgnoresCrawlDelay) && group.Name() == "*" && !e.Pacing.IncludeSearchEngines
	if spared || e.Pacing.Off {
		return 0, robotstxt.Line{}
	}
	return group.CrawlDelay()
}

// Decide judges a request against a file, which is nil if the site has none.
func (e *Engine) Decide(now time.Time, file *robotstxt.File, r *Request, c Circumstances) Decision {
	d := Decision{Group: e.Group(file, r.Client)}
	if d.Group == nil {
		return d
	}
	d.Verdict = Allowed
	if len(r.Target) > MaxURL {
		d.Verdict, d.TooLong = Disallowed, true
	} else {
		url := robotstxt.NewURL(r.Target)
		if url.AlwaysAllowed() {
			return d
		}
		result := check(file, d.Group, r.Client, url)
		if d.Line, d.Resolved = result.Line, result.Resolved; !result.Allowed {
			d.Verdict = Disallowed
		}
	}

	delay, delayLine := e.Delay(d.Group, r.Client)
	switch {
	case d.Verdict == Allowed && (delay == 0 || r.Paced):
	case c.Exempt():
		d.Verdict = Exempt
	case d.Verdict == Allowed:
		e.pace(now, &d, clockKey(r, c), delay, delayLine)
	}
	return d
}

// check gives a header that two crawlers share the benefit of either's group.
func check(file *robotstxt.File, group *robotstxt.Group, client agent.Client, url robotstxt.URL) robotstxt.Result {
	result := group.Check(url)
	if result.Allowed || client.Bot == nil || client.Bot.Twin == "" {
		return result
	}
	if twin := file.Group(client.Bot.Twin); twin != nil {
		if other := twin.Check(url); other.Allowed {
			return other
		}
	}
	return result
}

func (e *Engine) pace(now time.Time, d *Decision, key store.Key, delay time.Duration, line robotstxt.Line) {
	turn := e.Store.Take(now, key, store.Pace{Delay: delay, Burst: max(1, e.Pacing.Burst), MaxWait: e.Pacing.MaxWait})
	if d.Wait = turn.Wait; d.Wait > 0 {
		d.Line = line
	}
	if turn.Granted {
		d.Clock = new(key)
	} else {
		d.Verdict = TooFast
	}
}

func clockKey(r *Request, c Circumstances) store.Key {
	key := store.Key{Host: r.Host, Name: r.Client.Key(), Catalogued: r.Client.Catalogued()}
	switch {
	case r.Client.Class != agent.Crawler:
		key.Network = c.Address().network(32, 128)
	case r.Client.Is(agent.SearchEngine):
		// Anyone can send the header; a forger must not spend the real engine's turns.
		key.Network = c.Address().network(24, 48)
	}
	return key
}
