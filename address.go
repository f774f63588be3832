package robots

import (
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"

	"github.com/caddyrobots/caddy-robots/internal/origin"
)

// A chain of proxies longer than this is not believed.
const maxHops = 8

var forwardingHeaders = []string{"X-Forwarded-For", "Forwarded", "X-Real-Ip", "Cf-Connecting-Ip", "True-Client-Ip"}

// ClientIP implements [policy.Circumstances].
func (v *visit) ClientIP() netip.Addr {
	text, _ := v.vars[caddyhttp.ClientIPVarKey].(string)
	return origin.ParseIP(text)
}

// Address implements [policy.Circumstances].
func (v *visit) Address() origin.Address {
	if v.address == (origin.Address{}) {
		v.address = origin.AddressOf(v.ClientIP())
		// HTTP/3 early data comes before the client has shown that the address is its own.
		v.address.Unproven = v.http.TLS != nil && !v.http.TLS.HandshakeComplete
		misforwarded, advice := v.misforwarded()
		v.advise(advice)
		v.address.Doubtful = misforwarded || v.address.Unproven || v.address.Doubtful
	}
	return v.address
}

func (v *visit) viaTrustedProxy() bool {
	trusted, _ := v.vars[caddyhttp.TrustedProxyVarKey].(bool)
	return trusted
}

// misforwarded reports whether client_ip may be a proxy's address or the client's
// own choice. Where an option would settle that, the advice names it.
func (v *visit) misforwarded() (doubtful bool, advice string) {
	r := v.http
	server := r.Context().Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server)
	hops := forwardedHops(r, server)
	if !v.viaTrustedProxy() {
		if len(hops) == 0 && !slices.ContainsFunc(forwardingHeaders, func(name string) bool { return len(r.Header[name]) > 0 }) {
			return false, ""
		}
		return true, "an untrusted peer sent forwarding headers; if it is your proxy or CDN, set the server option trusted_proxies"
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

// adviseOnProxies logs a doubt about the address of a client that is refused, even if no ban depends on it yet.
func (v *visit) adviseOnProxies() {
	if v.address == (origin.Address{}) {
		_, advice := v.misforwarded()
		v.advise(advice)
	}
}

func (v *visit) advise(message string) {
	if message == "" {
		return
	}
	if entry := v.handler.advice.Check(zap.WarnLevel, message); entry != nil {
		entry.Write(zap.String("peer", v.http.RemoteAddr), zap.String("host", v.host()))
	}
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
