package robots

import (
	"net"
	"net/http"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"

	"github.com/caddyrobots/caddy-robots/internal/origin"
	"github.com/caddyrobots/caddy-robots/internal/policy"
)

// visitVar is the request variable in which a second robots handler finds the first one's visit.
const visitVar = "robots.visit"

// visit is a request on its way through the handler. It answers the engine's questions from what Caddy knows.
type visit struct {
	policy.Request
	decision policy.Decision
	handler  *Handler
	http     *http.Request
	vars     map[string]any
	// address and time are zero until they are needed.
	address origin.Address
	time    time.Time
	// isSubrequest is set for the module's own request for the file.
	isSubrequest           bool
	tookTurn, tookRealTurn bool
	// viewsReport is set for the owner's look at the report, which the report leaves out.
	viewsReport bool
}

func replacer(r *http.Request) *caddy.Replacer {
	return r.Context().Value(caddy.ReplacerCtxKey).(*caddy.Replacer)
}

// visitOf returns the request's visit. A snippet imported twice runs the handler again, on the same visit.
func visitOf(r *http.Request) (v *visit, first bool) {
	ctx := r.Context()
	vars := ctx.Value(caddyhttp.VarsCtxKey).(map[string]any)
	if v, found := vars[visitVar].(*visit); found {
		return v, false
	}
	sent := ctx.Value(caddyhttp.OriginalRequestCtxKey).(http.Request) // before any rewrite
	v = &visit{vars: vars, isSubrequest: isSubrequest(ctx, sent.RemoteAddr)}
	v.Method, v.Target, v.Authority, v.Host = sent.Method, sent.RequestURI, r.Host, origin.CanonicalHost(r.Host)
	vars[visitVar] = v
	replacer(r).Map(v.placeholder)
	return v, true
}

// skips reports whether an earlier handler's verdict stands: on an error page, or
// where two monitors would count one offence twice.
func (v *visit) skips(next *Handler, r *http.Request) bool {
	return v.handler != nil && (r.Context().Value(caddyhttp.ErrorCtxKey) != nil || next.engine.Monitor && v.decision.Verdict.Refuses())
}

// now returns the time of the judgement. Most people's requests never read the clock.
func (v *visit) now() time.Time {
	if v.time.IsZero() {
		v.time = time.Now()
	}
	return v.time
}

// Exempt implements [policy.RequestFacts].
func (v *visit) Exempt() bool {
	if len(v.handler.exempt) == 0 {
		return false
	}
	matched, err := v.handler.exempt.AnyMatchWithError(v.http)
	if err != nil {
		v.handler.logger.Warn("an exempt matcher failed; the request passes", zap.Error(err))
	}
	return matched || err != nil
}

// ClientIP implements [policy.RequestFacts].
func (v *visit) ClientIP() netip.Addr {
	text, _ := v.vars[caddyhttp.ClientIPVarKey].(string)
	return origin.ParseIP(text)
}

// ViaProxy implements [policy.RequestFacts].
func (v *visit) ViaProxy() bool {
	trusted, _ := v.vars[caddyhttp.TrustedProxyVarKey].(bool)
	return trusted
}

// Address implements [policy.RequestFacts].
func (v *visit) Address() origin.Address {
	if v.address != (origin.Address{}) {
		return v.address
	}
	v.address = origin.AddressOf(v.ClientIP())
	// HTTP/3 early data comes before the client has shown that the address is its own.
	v.address.Unproven = v.http.TLS != nil && !v.http.TLS.HandshakeComplete
	v.address.Doubtful = v.checkForwarding() || v.address.Doubtful || v.address.Unproven
	return v.address
}

// checkForwarding reports whether the proxies' set-up makes the address doubtful, and logs how to mend that.
func (v *visit) checkForwarding() bool {
	misforwarded, advice := isMisforwarded(v.http, v.ViaProxy())
	if advice != "" {
		v.handler.advice.Warn(advice, zap.String("peer", v.http.RemoteAddr), zap.String("host", v.Host))
	}
	return misforwarded
}

// A chain of proxies longer than this is not believed.
const maxHops = 8

var forwardingHeaders = []string{"X-Forwarded-For", "Forwarded", "X-Real-Ip", "Cf-Connecting-Ip", "True-Client-Ip"}

// isMisforwarded reports whether client_ip may be a proxy's address or the client's
// own choice. Where an option would settle that, the advice names it.
func isMisforwarded(r *http.Request, viaProxy bool) (doubtful bool, advice string) {
	server := r.Context().Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server)
	hops := forwardedHops(r, server)
	if !viaProxy {
		// Once the owner has said who the proxies are, any other peer is a client, whatever headers it adds.
		isSent := func(name string) bool { return len(r.Header[name]) > 0 }
		if len(hops) == 0 && !slices.ContainsFunc(forwardingHeaders, isSent) || hasTrustedProxies(server) {
			return false, ""
		}
		return true, "an untrusted peer sent forwarding headers; set the server option trusted_proxies to your proxy or CDN, or to static private_ranges if there is none"
	}
	if len(hops) == 0 {
		return true, "" // the proxy's own address
	}
	// Unless it is strict, Caddy takes the first hop. That is proven only if trusted proxies wrote all the rest.
	unproven := func(hop string) bool { return hop != hops[0] && !isTrustedProxy(r, server, hop) }
	if server.TrustedProxiesStrict > 0 || len(hops) <= maxHops && !slices.ContainsFunc(hops[1:], unproven) {
		return false, ""
	}
	return true, "a client could have chosen its own address; set the server option trusted_proxies_strict"
}

// hasTrustedProxies reports whether that option is set. Caddy clears the exported field when it loads it.
func hasTrustedProxies(server *caddyhttp.Server) bool {
	loaded := reflect.ValueOf(server).Elem().FieldByName("trustedProxies")
	return loaded.IsValid() && !loaded.IsZero() || server.TrustedProxiesUnix
}

// forwardedHops returns the addresses in the server's client_ip_headers, and stops once there are too many.
func forwardedHops(r *http.Request, server *caddyhttp.Server) (hops []string) {
	for _, name := range server.ClientIPHeaders {
		for _, value := range r.Header.Values(name) {
			for hop := range strings.SplitSeq(value, ",") {
				if hops = append(hops, strings.TrimSpace(hop)); len(hops) > maxHops {
					return hops
				}
			}
		}
	}
	return hops
}

// isTrustedProxy asks Caddy about a made-up peer, as the server does not export its list.
func isTrustedProxy(r *http.Request, server *caddyhttp.Server, hop string) bool {
	if _, _, err := net.SplitHostPort(hop); err != nil {
		hop = net.JoinHostPort(hop, "0")
	}
	peer := &http.Request{RemoteAddr: hop, Host: r.Host, URL: r.URL}
	peer = caddyhttp.PrepareRequest(peer, caddy.NewEmptyReplacer(), nil, server)
	trusted, _ := caddyhttp.GetVar(peer.Context(), caddyhttp.TrustedProxyVarKey).(bool)
	return trusted
}

// placeholder returns a value of {http.robots.*}. It is worked out only when it is read.
func (v *visit) placeholder(key string) (any, bool) {
	name, ours := strings.CutPrefix(key, "http.robots.")
	if !ours {
		return nil, false
	}
	switch name {
	case "verdict":
		return v.decision.Verdict.String(), true
	case "class":
		return v.Client.Class.String(), true
	case "bot":
		return v.Client.Name, true
	case "rule":
		return v.decision.Rule(), true
	case "identity":
		return v.decision.Identity.String(), true
	case "off_limits":
		_, offLimits := policy.OffLimits(v.handler.files.get(v, forPerson).Compiled(), v.Target)
		return offLimits, true
	}
	return nil, false
}
