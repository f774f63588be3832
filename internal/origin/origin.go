// Package origin says where a request goes and where it comes from: its host, its
// address and its identity. It imports no other package of the project, so all can use it.
package origin

import (
	"net"
	"net/http"
	"net/netip"
	"strings"
)

// maxHost is DNS's limit on a name.
const maxHost = 253

// CanonicalHost returns a Host header without case, port, brackets or final dot.
// It takes the header apart as Caddy's host matcher does, so spellings that reach one site are one host.
func CanonicalHost(host string) string {
	if name, plain := cutPlainName(host); plain {
		return name
	}
	if strings.IndexByte(host, ':') >= 0 { // an error costs an allocation
		if name, _, err := net.SplitHostPort(host); err == nil {
			host = name
		}
	}
	host = strings.TrimSuffix(strings.TrimPrefix(host, "["), "]")
	if host = strings.TrimRight(host[:min(len(host), maxHost)], "."); host == "*" {
		return "" // in a ban, * means every host
	}
	// Caddy compares by Unicode folding, under which the long s is an s.
	return strings.ReplaceAll(strings.ToLower(host), "\u017f", "s")
}

// cutPlainName reads in one pass what nearly every client sends: a name that is canonical already, and perhaps a port.
func cutPlainName(host string) (name string, plain bool) {
	end := 0
	for end < len(host) && ('a' <= host[end] && host[end] <= 'z' || '0' <= host[end] && host[end] <= '9' || host[end] == '.' || host[end] == '-') {
		end++
	}
	for i := end; i < len(host); i++ {
		if c := host[i]; i == end && c != ':' || i > end && (c < '0' || c > '9') {
			return "", false
		}
	}
	return host[:end], 0 < end && end <= maxHost && host[end-1] != '.'
}

// IsRedirect reports whether a status sends the client to another URL.
func IsRedirect(status int) bool {
	switch status {
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return true
	}
	return false
}

// Address is a client's IP address, and how far it can be trusted.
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

// ParseIP returns an address in its canonical form, or the zero value.
func ParseIP(text string) netip.Addr {
	ip, _ := netip.ParseAddr(text)
	if ip = ip.Unmap().WithZone(""); nat64.Contains(ip) {
		return netip.AddrFrom4([4]byte(ip.AsSlice()[12:]))
	}
	return ip
}

// AddressOf returns an address that is doubtful if ip is missing or not public.
func AddressOf(ip netip.Addr) Address {
	return Address{IP: ip, Doubtful: !ip.IsGlobalUnicast() || ip.IsPrivate() || carrierNAT.Contains(ip)}
}

// Prefix returns the network around ip, of bits4 for IPv4 and of bits6 for IPv6.
func Prefix(ip netip.Addr, bits4, bits6 int) netip.Prefix {
	if ip.Is4() {
		bits6 = bits4
	}
	network, _ := ip.Prefix(bits6) // fails only for too many bits
	return network
}

// NetworkOf returns the network that counts as one client: an IPv4 address or an IPv6 /64.
func NetworkOf(ip netip.Addr) netip.Prefix { return Prefix(ip, 32, 64) }

// Identity says whether a bot's address proves the name that it claims.
type Identity uint8

// The identities.
const (
	Unknown Identity = iota
	Verified
	Impostor
)

func (i Identity) String() string { return [...]string{"unknown", "verified", "impostor"}[i] }
