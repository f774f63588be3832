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

	"github.com/caddyrobots/caddy-robots/internal/policy"
)

// A chain of proxies longer than this is not believed.
const maxHops = 8

var forwardingHeaders = []string{"X-Forwarded-For", "Forwarded", "X-Real-Ip", "Cf-Connecting-Ip", "True-Client-Ip"}

// ClientIP implements [policy.Circumstances].
func (v *visit) ClientIP() netip.Addr {
	text, _ := v.vars[caddyhttp.ClientIPVarKey].(string)
	return policy.ParseIP(text)
}

// Address implements [policy.Circumstances].
func (v *visit) Address() policy.Address {
	if v.address == (policy.Address{}) {
		v.address = policy.AddressOf(v.ClientIP())
		// HTTP/3 early data comes before the client has shown that the address is its own.
		v.address.Unproven = v.http.TLS != nil && !v.http.TLS.HandshakeComplete
		v.address.Doubtful = v.misforwarded() || v.address.Unproven || v.address.Doubtful
	}
	return v.address
}

func viaTrustedProxy(r *http.Request) bool {
	trusted, _ := caddyhttp.GetVar(r.Context(), caddyhttp.TrustedProxyVarKey).(bool)
	return trusted
}

// misforwarded reports whether client_ip may be a proxy's address or the
// client's own choice, and tells the owner which option would settle it.
func (v *visit) misforwarded() bool {
	r := v.http
	server := r.Context().Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server)
	if trusted, _ := v.vars[caddyhttp.TrustedProxyVarKey].(bool); !trusted {
		sent := func(name string) bool { return len(r.Header[name]) > 0 }
		if !slices.ContainsFunc(forwardingHeaders, sent) && len(forwardedHops(r, server)) == 0 {
			return false
		}
		v.advise("an untrusted peer sent forwarding headers; if it is your proxy or CDN, set the server option trusted_proxies")
		return true
	}
	hops := forwardedHops(r, server)
	if len(hops) == 0 {
		return true // the proxy's own address
	}
	if server.TrustedProxiesStrict > 0 {
		return false
	}
	// Caddy takes the first hop. It is proven only if trusted proxies wrote all the rest.
	unproven := func(hop string) bool { return hop != hops[0] && !isTrustedProxy(r, server, hop) }
	if len(hops) <= maxHops && !slices.ContainsFunc(hops[1:], unproven) {
		return false
	}
	v.advise("a client could have chosen its own address; set the server option trusted_proxies_strict")
	return true
}

func (v *visit) advise(message string) {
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
	return viaTrustedProxy(caddyhttp.PrepareRequest(peer, caddy.NewEmptyReplacer(), nil, server))
}
