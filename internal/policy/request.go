package policy

import (
	"net/netip"
	"strings"

	"github.com/caddyrobots/caddy-robots/internal/agent"
)

// MaxURL is the longest URL that a bound client may send, in bytes.
const MaxURL = 8 << 10

// Request is what the engine needs to know of a request.
type Request struct {
	// Host is canonical.
	Host string
	// Target is the path and query as the client sent them.
	Target string
	Client agent.Client
	// Paced is set if the request has had its turn already.
	Paced bool
}

// Circumstances are the facts that cost something to find out, and are asked for only when they matter.
type Circumstances interface {
	Exempt() bool
	Address() Address
}

// Address is where a request comes from.
type Address struct {
	IP netip.Addr
	// Doubtful is set if the address may be a proxy's, or the client's own invention.
	Doubtful bool
}

var carrierNAT = netip.MustParsePrefix("100.64.0.0/10")

// ParseAddress reads an IP address. One that is missing or not public is doubtful.
func ParseAddress(text string) Address {
	ip, err := netip.ParseAddr(text)
	if err != nil {
		return Address{Doubtful: true}
	}
	ip = ip.Unmap().WithZone("")
	return Address{ip, !ip.IsGlobalUnicast() || ip.IsPrivate() || carrierNAT.Contains(ip)}
}

// network returns the address's network of the given size for its family.
func (a Address) network(bits4, bits6 int) netip.Prefix {
	bits := bits6
	if a.IP.Is4() {
		bits = bits4
	}
	network, _ := a.IP.Prefix(bits) // fails only for too many bits
	return network
}

// maxHost is DNS's limit on a name.
const maxHost = 253

// CanonicalHost returns a Host header without case, port, brackets or final dot.
func CanonicalHost(host string) string {
	if inner, bracketed := strings.CutPrefix(host, "["); bracketed {
		host, _, _ = strings.Cut(inner, "]")
	} else if colon := strings.IndexByte(host, ':'); colon >= 0 && colon == strings.LastIndexByte(host, ':') {
		host = host[:colon]
	}
	return strings.ToLower(strings.TrimRight(host[:min(len(host), maxHost)], "."))
}
