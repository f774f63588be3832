package robotstxt

import (
	"path"
	"strings"

	"github.com/caddyrobots/caddy-robots/internal/match"
)

// URL is a request's path and query, prepared for any number of groups.
type URL struct {
	sent, resolved string
	oddities       oddities
}

// oddities are the spellings that a file server resolves away.
type oddities uint8

const (
	doubleSlash oddities = 1 << iota
	escapedSlash
	emptyQuery
	dotSegment
)

// NewURL prepares a request target as the client sent it, such as "/a/b?c=d". The
// scheme and host of an absolute URL are dropped. A target with no escapes and
// nothing to resolve costs no allocation.
func NewURL(target string) URL {
	if isPlain(target) {
		return URL{sent: target, resolved: target}
	}
	sent := match.Escape(originForm(target))
	file, query, hasQuery := strings.Cut(sent, "?")
	odd := pathOddities(file)
	if hasQuery && query == "" {
		odd |= emptyQuery
	}
	if odd == 0 {
		return URL{sent: sent, resolved: sent}
	}
	file = strings.ReplaceAll(file, "%2F", "/")
	resolved := path.Clean(file)
	if strings.HasSuffix(file, "/") && resolved != "/" {
		resolved += "/"
	}
	if query != "" {
		resolved += "?" + query
	}
	return URL{sent, resolved, odd}
}

// isPlain tells in one pass that a target has nothing to escape or resolve, as most have not.
func isPlain(target string) bool {
	if target == "" || target[0] != '/' || target[len(target)-1] == '?' {
		return false
	}
	for i := 1; i < len(target); i++ {
		// '.' and '/' differ in their last bit alone.
		if c := target[i]; !match.IsLiteral(c) || c|1 == '/' && target[i-1] == '/' {
			return false
		}
	}
	return true
}

func originForm(target string) string {
	if strings.HasPrefix(target, "/") {
		return target
	}
	if scheme, rest, found := strings.Cut(target, "://"); found && !strings.ContainsAny(scheme, "/?") {
		target = ""
		if start := strings.IndexAny(rest, "/?"); start >= 0 {
			target = rest[start:]
		}
	}
	return "/" + strings.TrimPrefix(target, "/")
}

func pathOddities(file string) (odd oddities) {
	if strings.Contains(file, "//") {
		odd |= doubleSlash
	}
	if strings.IndexByte(file, '%') >= 0 && strings.Contains(file, "%2F") {
		odd |= escapedSlash
		file = strings.ReplaceAll(file, "%2F", "/")
	}
	if strings.Contains(file, "/.") {
		for segment := range strings.SplitSeq(file, "/") {
			if segment == "." || segment == ".." {
				odd |= dotSegment
			}
		}
	}
	return odd
}

// spelledBy reports whether an Allow asks for these very oddities. None can ask
// for a dot segment, which could lead anywhere.
func (o oddities) spelledBy(value string) bool {
	spelled := pathOddities(match.Escape(value)) &^ dotSegment
	if strings.Contains(value, "?") {
		spelled |= emptyQuery
	}
	return o&^spelled == 0
}

// String returns the path and query in the spelling that rules are compared with.
func (u URL) String() string { return u.sent }

// IsRobotsTxt reports whether the URL is that of the file itself.
func (u URL) IsRobotsTxt() bool { return isRobotsTxt(u.sent) }

// AlwaysAllowed reports whether no rule can forbid the URL: it is /robots.txt,
// or an ACME challenge, without which the site would lose its certificate.
func (u URL) AlwaysAllowed() bool { return isProtected(u.sent) && isProtected(u.resolved) }

func isRobotsTxt(url string) bool {
	return url == "/robots.txt" || strings.HasPrefix(url, "/robots.txt?")
}

func isProtected(url string) bool {
	return isRobotsTxt(url) || strings.HasPrefix(url, "/.well-known/acme-challenge/")
}
