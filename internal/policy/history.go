package policy

import (
	"slices"
	"strings"
	"time"

	"github.com/caddyrobots/caddy-robots/internal/lru"
)

// History remembers when each host's rules last changed, also across reloads.
type History struct{ hosts *lru.Table[string, []version] }

// HandlerID numbers a handler within its configuration. Later configurations have higher numbers.
type HandlerID struct{ Configuration, Number uint32 }

// version is the rules that one handler has for a host.
type version struct {
	since   time.Time
	handler HandlerID
	rules   uint64
}

// NewHistory returns an empty history.
func NewHistory() *History {
	const mostHosts = 20_000
	return &History{hosts: lru.New[string, []version](mostHosts)}
}

// Observe notes that a handler has rules, given by a fingerprint, and returns
// since when: zero for the first that the host had. Initial is the fingerprint
// that the handler was loaded with, or 0 if it loads on demand.
func (h *History) Observe(now time.Time, host string, handler HandlerID, initial, rules uint64) time.Time {
	versions, _ := h.hosts.Get(host)
	for _, v := range versions {
		if v.handler == handler && v.rules == rules {
			return v.since
		}
	}
	var since time.Time
	h.hosts.Update(strings.Clone(host), func(old []version) ([]version, bool) {
		last := predecessors(old, handler)
		if len(last) == 0 && initial != 0 {
			last = []version{{rules: initial}}
		}
		if i := slices.IndexFunc(last, func(v version) bool { return v.rules == rules }); i >= 0 {
			since = last[i].since
		} else if len(last) > 0 {
			since = now
		}
		const mostHandlers = 8
		kept := slices.DeleteFunc(slices.Clone(old), func(v version) bool { return v.handler == handler })
		return append(kept[max(0, len(kept)-mostHandlers+1):], version{since, handler, rules}), true
	})
	return since
}

// ObserveNone notes that a client was told of no file. If the host has had none, its first is then a change.
func (h *History) ObserveNone(host string, handler HandlerID) {
	h.hosts.Update(strings.Clone(host), func(old []version) ([]version, bool) {
		return []version{{handler: handler}}, len(old) == 0
	})
}

// predecessors returns the handler's own last rules or, for one that is new, those from before the reload.
func predecessors(versions []version, handler HandlerID) (last []version) {
	for _, v := range versions {
		switch configuration := v.handler.Configuration; {
		case v.handler == handler:
			return []version{v}
		case configuration >= handler.Configuration:
		case len(last) == 0 || configuration > last[0].handler.Configuration:
			last = []version{v}
		case configuration == last[0].handler.Configuration:
			last = append(last, v)
		}
	}
	return last
}
