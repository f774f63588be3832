package robots

import (
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrobots/caddy-robots/internal/ban"
	"github.com/caddyrobots/caddy-robots/internal/origin"
	"github.com/caddyrobots/caddy-robots/internal/stats"
)

// sites is the handlers of one configuration, and the hosts that each can serve.
type sites struct {
	handlers []*Handler
	servers  []*caddyhttp.Server
	// hosts lacks the handlers that can serve any.
	hosts map[*Handler]caddyhttp.MatchHost
	// halfExempt is set if a request meets two handlers, and one that enforces has fewer exemptions.
	halfExempt bool
	finding    sync.Once
}

func (s *sites) add(h *Handler) {
	if s.handlers = append(s.handlers, h); !slices.Contains(s.servers, h.server) {
		s.servers = append(s.servers, h.server)
	}
}

// findHosts reads the host matchers around each handler. It must wait until the servers are provisioned.
func (s *sites) findHosts() {
	s.hosts = map[*Handler]caddyhttp.MatchHost{}
	for _, server := range s.servers {
		s.walk(server.Routes, nil, nil)
	}
}

// walk takes the hosts that routes are limited to, and the last handler that all their requests have met.
func (s *sites) walk(routes caddyhttp.RouteList, outer caddyhttp.MatchHost, met *Handler) {
	for _, route := range routes {
		hosts := hostsOf(route.MatcherSets)
		if hosts == nil {
			hosts = outer
		}
		for _, handler := range route.Handlers {
			switch h := handler.(type) {
			case *caddyhttp.Subroute:
				s.walk(h.Routes, hosts, met)
			case *Handler:
				if hosts != nil {
					s.hosts[h] = hosts
				}
				s.halfExempt = s.halfExempt || met != nil && (met.overrules(h) || h.overrules(met))
				if len(route.MatcherSets) == 0 {
					met = h
				}
			}
		}
	}
}

// overrules reports whether h may refuse what other exempts.
func (h *Handler) overrules(other *Handler) bool {
	return !h.engine.Monitor && len(h.exempt) < len(other.exempt)
}

// challengeAfter reports whether a request for a host can meet a challenge in a later handler than h.
func (s *sites) challengeAfter(h *Handler, host string) bool {
	return slices.ContainsFunc(s.at(host), func(other *Handler) bool {
		return other.id.Number > h.id.Number && other.server == h.server && other.engine.Challenge != nil && !other.engine.Monitor
	})
}

// at returns the handlers that can serve a canonical host, or all for [ban.Any].
func (s *sites) at(host string) []*Handler {
	s.finding.Do(s.findHosts)
	// A name's * stands for one label, and a placeholder for anything.
	matches := func(pattern string) bool {
		matched, _ := path.Match(strings.ReplaceAll(origin.CanonicalHost(pattern), ".", "/"), strings.ReplaceAll(host, ".", "/"))
		return matched || pattern == "*" || strings.Contains(pattern, "{")
	}
	return slices.DeleteFunc(slices.Clone(s.handlers), func(h *Handler) bool {
		return host != ban.Any && s.hosts[h] != nil && !slices.ContainsFunc(s.hosts[h], matches)
	})
}

// onlyHost returns the host that a bare path must mean, or "" if it could mean several.
func (s *sites) onlyHost(seen *stats.Collector) string {
	s.finding.Do(s.findHosts)
	hosts := slices.Concat(slices.Collect(maps.Values(s.hosts))...)
	if len(hosts) == 0 {
		hosts = seen.Snapshot(stats.Query{AllHosts: true}).Seen
	}
	if len(hosts) == 0 {
		return "localhost"
	}
	if slices.ContainsFunc(hosts, func(host string) bool { return host != hosts[0] || strings.ContainsAny(host, "*{") }) {
		return ""
	}
	return hosts[0]
}
