package robots

import (
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/reverseproxy"
)

// Reading the routes around a handler.

// handlersBefore returns those that come before a handler, in its block and the blocks around it.
func handlersBefore(wanted caddyhttp.MiddlewareHandler, routes caddyhttp.RouteList) (before []caddyhttp.MiddlewareHandler, found bool) {
	for _, route := range routes {
		for _, handler := range route.Handlers {
			if handler == wanted {
				return before, true
			}
			if subroute, ok := handler.(*caddyhttp.Subroute); ok {
				if inner, found := handlersBefore(wanted, subroute.Routes); found {
					return append(before, inner...), true
				}
			}
			before = append(before, handler)
		}
	}
	return nil, false
}

func isForwardAuth(handler caddyhttp.MiddlewareHandler) bool {
	proxy, ok := handler.(*reverseproxy.Handler)
	return ok && proxy.Rewrite != nil && proxy.HandleResponse != nil
}

// hostsOf returns the hosts to which matcher sets limit a route, or nil if they do not.
func hostsOf(sets caddyhttp.MatcherSets) (hosts caddyhttp.MatchHost) {
	for _, set := range sets {
		before := len(hosts)
		for _, matcher := range set {
			if named, ok := matcher.(*caddyhttp.MatchHost); ok {
				hosts = append(hosts, *named...)
			}
		}
		if len(hosts) == before {
			return nil
		}
	}
	return hosts
}
