package policy

import (
	"net/netip"
	"time"

	"github.com/caddyrobots/caddy-robots/internal/agent"
	"github.com/caddyrobots/caddy-robots/internal/origin"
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
	Identity    origin.Identity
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

// HasPrivilege reports whether the client has a privilege. An impostor has none.
func (r *Request) HasPrivilege(trait agent.Trait) bool {
	return r.Client.Is(trait) && r.Identity != origin.Impostor
}

// Circumstances are the facts that cost something to find out, and are asked for only when they matter.
type Circumstances interface {
	Exempt() bool
	// ClientIP is that of Address, and costs less.
	ClientIP() netip.Addr
	Address() origin.Address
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
func (a At) ClientIP() netip.Addr { return origin.ParseIP(string(a)) }

// Address implements [Circumstances].
func (a At) Address() origin.Address { return origin.AddressOf(a.ClientIP()) }

// Anonymous implements [Circumstances].
func (At) Anonymous() bool { return false }

// SentByAPage implements [Circumstances].
func (At) SentByAPage() bool { return true }
