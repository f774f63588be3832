package policy

import (
	"net/netip"
	"strings"
	"time"

	"github.com/caddyrobots/caddy-robots/internal/agent"
	"github.com/caddyrobots/caddy-robots/internal/ban"
	"github.com/caddyrobots/caddy-robots/internal/verify"
	"github.com/caddyrobots/caddy-robots/robotstxt"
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
	// Imprecision is how much later than its time the request may have come, as a log rounds.
	Imprecision time.Duration
	Identity    verify.Identity
	// Paced is set if the request has had its turn already.
	Paced bool
}

// AsksForFile reports whether a target is /robots.txt.
func AsksForFile(target string) bool {
	// Most targets are ruled out without being read.
	const file = "/robots.txt"
	if len(target) < len(file) {
		return false
	}
	for i := 0; target[0] == '/' && i < len(file) && target[i] != '%'; i++ {
		if target[i] != file[i] {
			return false
		}
	}
	return len(target) <= MaxURL && robotstxt.NewURL(target).IsRobotsTxt()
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

// At is the circumstances of a request of which only the IP address is known, as in a log.
type At string

// Exempt implements [Circumstances].
func (At) Exempt() bool { return false }

// ClientIP implements [Circumstances].
func (a At) ClientIP() netip.Addr { return ParseIP(string(a)) }

// Address implements [Circumstances].
func (a At) Address() Address { return AddressOf(a.ClientIP()) }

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

var (
	carrierNAT = netip.MustParsePrefix("100.64.0.0/10")
	// A server with only IPv6 sees the whole of IPv4 in this one network.
	nat64 = netip.MustParsePrefix("64:ff9b::/96")
)

// ParseIP returns an address in its one form, or the zero value.
func ParseIP(text string) netip.Addr {
	ip, _ := netip.ParseAddr(text)
	if ip = ip.Unmap().WithZone(""); nat64.Contains(ip) {
		return netip.AddrFrom4([4]byte(ip.AsSlice()[12:]))
	}
	return ip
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
	if host = strings.TrimRight(host[:min(len(host), maxHost)], "."); host == ban.Any {
		return "" // or a client could earn a ban at every host
	}
	return strings.ToLower(host)
}
