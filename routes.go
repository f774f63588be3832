package robots

import (
	"net/http"
	"reflect"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/reverseproxy"
)

// Reading the routes around a handler.

// handlersBefore returns those that come before a handler, in its block and the blocks around it.
// With a request, it leaves out those whose matchers the request does not meet.
func handlersBefore(wanted caddyhttp.MiddlewareHandler, routes caddyhttp.RouteList, r *http.Request) (before []caddyhttp.MiddlewareHandler, found bool) {
	for _, route := range routes {
		for _, handler := range route.Handlers {
			if handler == wanted {
				return before, true
			}
			if subroute, ok := handler.(*caddyhttp.Subroute); ok {
				if inner, found := handlersBefore(wanted, subroute.Routes, r); found {
					return append(before, inner...), true
				}
			}
			if r == nil || matches(route, r) {
				before = append(before, handler)
			}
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

func matches(route caddyhttp.Route, r *http.Request) bool {
	matched, _ := route.MatcherSets.AnyMatchWithError(r) // a failure is no match
	return matched
}

// endsRequest reports whether a handler answers, and never hands a request on.
func endsRequest(handler caddyhttp.MiddlewareHandler) bool {
	switch caddy.GetModuleID(handler) {
	case "http.handlers.reverse_proxy":
		return !isForwardAuth(handler)
	case "http.handlers.file_server": // importing its type would bring in Caddy's templates
		passThru := reflect.Indirect(reflect.ValueOf(handler)).FieldByName("PassThru")
		return !passThru.IsValid() || passThru.IsZero()
	case "http.handlers.static_response", "http.handlers.error":
		return true
	}
	return false
}
