package policy

import (
	"strings"
	"testing"
)

const challenged = "challenged page 403"

func TestDecideWhichBrowsersAreChallenged(t *testing.T) {
	var steps []step
	for header, want := range map[string]string{
		"": challenged, "Accept: */*": challenged, "Accept: TEXT/HTML;q=0.9, image/avif": challenged, "Cookie: a=b": challenged,
		"Accept: text/html\nReferer: http://example.org/": challenged, "Referer: http://other.example/": challenged,
		"Sec-Fetch-Dest: document\nAccept: image/avif": challenged,

		"Sec-Fetch-Dest: iframe\nAccept: text/html": unbound, "Sec-Fetch-Dest: empty": unbound, "Upgrade: websocket": unbound,
		"Accept: application/rss+xml, text/html": unbound, "Accept: */*\nReferer: http://example.org/a": unbound,
		"Origin: http://example.org": unbound, "Authorization: Basic eA==": unbound, "X-Exempt: 1": exempt,
	} {
		steps = append(steps, step{agent: chrome, target: "/private/", header: header, want: want})
	}
	run(t, map[string]scenario{
		"by header": {private, Engine{Challenge: &DefaultChallenge}, steps},
		"by URL and client": {private, Engine{Challenge: &DefaultChallenge, Punishment: oneStrike()}, []step{
			{agent: chrome, target: "/", want: unbound},
			{agent: chrome, target: "//private/", want: challenged},
			{agent: chrome, target: "/" + strings.Repeat("a", MaxURL), want: challenged},
			{agent: chrome, target: "/private/", method: "HEAD", want: challenged},
			{agent: chrome, target: "/private/", method: "POST", want: unbound},
			{agent: chrome, target: "/", want: unbound},
			{agent: googlebot, target: "/private/", want: disallowed},
			{agent: "AdsBot-Google", target: "/private/", want: unbound},
		}},
		"a closed site": {"User-agent: *\nDisallow: /", Engine{Challenge: &DefaultChallenge}, []step{
			{agent: chrome, target: "/.well-known/acme-challenge/a", want: unbound},
			{agent: chrome, target: "/robots.txt", want: unbound},
		}},
		"a ban": {trapped, Engine{Challenge: &DefaultChallenge, Punishment: oneStrike()}, []step{
			{agent: chrome, target: "/trap/", header: "Sec-Fetch-Site: cross-site", want: challenged},
			{agent: chrome, target: "/", want: unbound},
			{agent: chrome, target: "/trap/", header: "Cookie: a=b", want: banPage},
			{agent: chrome, target: "/", header: "Cookie: a=b", want: banPage},
			{agent: chrome, target: "/", header: "Cookie: a=b\nSec-Fetch-Dest: image", want: unbound},
			{agent: chrome, target: "/", header: "Authorization: Basic eA==", want: unbound},
		}},
	})
}

func TestARequestFollowsItselfOnlyFromItsOwnURL(t *testing.T) {
	for referer, want := range map[string]bool{
		"https://example.org/a?b": true, "http://example.org/a?b": true,
		"": false, "https://example.org/a": false, "https://example.org/c/a?b": false, "https://other.example/a?b": false,
	} {
		if r, _ := (step{agent: chrome, target: "/a?b", header: "Referer: " + referer}).request(); r.followsItself() != want {
			t.Errorf("from %q: want %v", referer, want)
		}
	}
}
