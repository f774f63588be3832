package policy

import (
	"net/netip"
	"strings"
	"time"

	"github.com/caddyrobots/caddy-robots/internal/agent"
	"github.com/caddyrobots/caddy-robots/internal/verify"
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
	// RulesChanged is when the file's rules last changed, if they have.
	RulesChanged time.Time
	Identity     verify.Identity
	// Paced is set if the request has had its turn already.
	Paced bool
}

// Enjoys reports whether the client has a privilege. An impostor has none.
func (r *Request) Enjoys(trait agent.Trait) bool {
	return r.Client.Is(trait) && r.Identity != verify.Impostor
}

// Circumstances are the facts that cost something to find out, and are asked for only when they matter.
type Circumstances interface {
	Exempt() bool
	// ClientIP is that of Address, and costs less.
	ClientIP() netip.Addr
	Address() Address
	// Anonymous reports whether it is a GET or HEAD with no Cookie or Authorization.
	Anonymous() bool
	// SentByAPage reports whether another origin, a subresource or a prefetch made a browser ask.
	SentByAPage() bool
}

// At is the circumstances of a request of which only the address is known, as in a log.
type At Address

// Exempt implements [Circumstances].
func (At) Exempt() bool { return false }

// ClientIP implements [Circumstances].
func (a At) ClientIP() netip.Addr { return a.IP }

// Address implements [Circumstances].
func (a At) Address() Address { return Address(a) }

// Anonymous implements [Circumstances].
func (At) Anonymous() bool { return false }

// SentByAPage implements [Circumstances].
func (At) SentByAPage() bool { return true }

// Address is where a request comes from.
type Address struct {
	IP netip.Addr
	// Doubtful is set if the address may be a proxy's, or the client's own invention.
	Doubtful bool
	// Unproven is set if it may even be somebody else's: no handshake has confirmed it yet.
	Unproven bool
}

var carrierNAT = netip.MustParsePrefix("100.64.0.0/10")

// ParseIP returns an address in its one form, or the zero value.
func ParseIP(text string) netip.Addr {
	ip, _ := netip.ParseAddr(text)
	return ip.Unmap().WithZone("")
}

// AddressOf takes an IP address that is missing or not public for doubtful.
func AddressOf(ip netip.Addr) Address {
	return Address{IP: ip, Doubtful: !ip.IsGlobalUnicast() || ip.IsPrivate() || carrierNAT.Contains(ip)}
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
