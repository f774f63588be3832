package robots

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrobots/caddy-robots/internal/cli"
	"github.com/caddyrobots/caddy-robots/internal/origin"
	"github.com/caddyrobots/caddy-robots/internal/policy"
)

// dryRun follows a made-up request along a server's routes to its robots handlers.
// It runs no handler that could answer, as the site must not see the request.
type dryRun struct {
	server  *caddyhttp.Server
	request *http.Request
	groups  map[string]bool
	url     string
	result  *cli.CheckResult
}

// checkLive judges a URL as the running configuration would, and changes nothing.
func (s *state) checkLive(ctx context.Context, question url.Values) (cli.CheckResult, error) {
	sites, asked := s.app.Load().sites, question.Get("url")
	target, err := url.Parse(asked)
	if err != nil {
		return cli.CheckResult{}, err
	}
	if target.Host = cmp.Or(target.Host, question.Get("host"), sites.onlyHost(s.stats)); target.Host == "" {
		return cli.CheckResult{}, errors.New("the server has several hosts: expected a whole URL, or --host")
	}
	ip := netip.IPv4Unspecified() // no ban, exemption or verification takes it for a client's
	if text := question.Get("ip"); text != "" {
		if ip = origin.ParseIP(text); !ip.IsValid() {
			return cli.CheckResult{}, fmt.Errorf("bad ip %.80q: expected an IP address", text)
		}
	}
	handlers := sites.at(origin.CanonicalHost(target.Host))
	if len(handlers) == 0 {
		return cli.CheckResult{}, fmt.Errorf("no site at %.80q has the directive robots", target.Host)
	}

	// A URL's port picks the server, but a proxy in front may have another.
	port := ":" + cmp.Or(target.Port(), map[string]string{"http": "80"}[target.Scheme], "443")
	h := handlers[max(0, slices.IndexFunc(handlers, func(h *Handler) bool {
		return slices.ContainsFunc(h.server.Listen, func(address string) bool { return strings.HasSuffix(address, port) })
	}))]
	r := newSubrequest(ctx, target)
	r.RemoteAddr, r.TLS = netip.AddrPortFrom(ip, 1).String(), nil
	r.Header = http.Header{"User-Agent": {question.Get("agent")}, "Accept": {"text/html,*/*"}}
	if h.server.TLSConnPolicies != nil {
		r.TLS = &tls.ConnectionState{HandshakeComplete: true, ServerName: target.Hostname()}
	}
	run := dryRun{server: h.server, request: caddyhttp.PrepareRequest(r, caddy.NewReplacer(), httptest.NewRecorder(), h.server), groups: map[string]bool{}, url: asked}
	if run.follow(h.server.Routes); run.result == nil {
		result := cli.NewCheckResult(h.engine, nil, h.catalogue.Identify(question.Get("agent")))
		result.URLs = []cli.CheckedURL{{URL: asked, Verdict: policy.Unbound, Note: "no robots directive covers this URL"}}
		return result, nil
	}
	return *run.result, nil
}

// follow reports whether the request's way has ended.
func (d *dryRun) follow(routes caddyhttp.RouteList) (ended bool) {
	for _, route := range routes {
		if d.groups[route.Group] || !matches(route, d.request) {
			continue
		}
		if d.groups[route.Group] = route.Group != ""; slices.ContainsFunc(route.Handlers, d.meet) || route.Terminal {
			return true
		}
	}
	return false
}

func (d *dryRun) meet(handler caddyhttp.MiddlewareHandler) (ended bool) {
	switch h := handler.(type) {
	case *Handler:
		return d.judge(h)
	case *caddyhttp.Subroute:
		return d.follow(h.Routes)
	case *caddyhttp.Invoke:
		route, found := d.server.NamedRoutes[h.Name]
		return !found || d.follow(caddyhttp.RouteList{*route})
	}
	switch strings.TrimPrefix(caddy.GetModuleID(handler), "http.handlers.") {
	case "vars", "map", "rewrite", "headers": // later matchers may read what these set
		return handler.ServeHTTP(httptest.NewRecorder(), d.request, caddyhttp.HandlerFunc(func(http.ResponseWriter, *http.Request) error { return nil })) != nil
	}
	return endsRequest(handler)
}

func (d *dryRun) judge(h *Handler) (refused bool) {
	v, _ := visitOf(d.request)
	if v.skips(h, d.request) {
		return false
	}
	h.identify(v, d.request)
	file := h.files.get(v, forServing)
	if v.DryRun = true; file != nil {
		v.Origins = &file.Origins
	}
	v.decision = h.engine.Decide(v.now(), file.Compiled(), &v.Request, v)
	d.result = new(cli.NewCheckResult(h.engine, file, v.Client))
	d.result.Add(d.url, &v.decision, h.engine.Monitor)
	return v.decision.Verdict.Refuses() && !h.engine.Monitor
}
