package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
)

func example(t *testing.T, name string) *caddy {
	t.Helper()
	return newCaddy(t).start("examples/" + name + "/Caddyfile")
}

func TestStaticExampleAnswersAsTheREADMESays(t *testing.T) {
	c := example(t, "static")
	readme, err := os.ReadFile("../README.md")
	must(t, err)
	for _, got := range []reply{
		c.want(200, request{agent: gptbot}),
		c.want(403, request{agent: gptbot, path: "/private/"}),
		c.want(429, request{agent: gptbot}),
		c.want(200, request{agent: "curl/8.5.0", path: "/private/"}),
	} {
		contains(t, string(readme), "\n"+strings.TrimSpace(got.body)+"\n")
	}
}

func TestReverseProxyExample(t *testing.T) {
	c := example(t, "reverse-proxy")
	c.want(403, request{agent: gptbot})
	c.want(403, request{agent: ccbot, path: "/search?q=a"})
	c.want(200, request{agent: ccbot})
	c.want(200, request{agent: ccbot})
	c.want(200, request{agent: chrome, path: "/search?q=a"})
	contains(t, c.want(200, request{agent: gptbot, path: "/robots.txt"}).body, "Disallow: /search\n", "User-agent: GPTBot\n")
}

func TestManyHostsExample(t *testing.T) {
	c := example(t, "many-hosts")
	c.want(403, request{agent: gptbot, host: "shop.localhost", path: "/cart"})
	c.want(200, request{agent: gptbot, host: "blog.localhost", path: "/cart"})
	c.want(403, request{agent: gptbot, host: "blog.localhost", path: "/drafts/a"})
	c.want(200, request{agent: gptbot, host: "other.localhost", path: "/cart"})
}

func TestForgeExample(t *testing.T) {
	c := example(t, "forge")
	c.want(200, request{agent: "git/2.45.0", path: "/a/b.git/info/refs", ip: "192.0.2.1"})
	for range 5 {
		c.want(403, request{agent: gptbot, path: "/a/b/blame/c", ip: "192.0.2.1"})
	}
	c.want(403, request{agent: gptbot, ip: "192.0.2.1"})
	contains(t, c.want(200, request{agent: chrome, ip: "192.0.2.1"}).body, `href="/no-entry/"`)
	c.want(403, request{agent: chrome, path: "/no-entry/", ip: "192.0.2.2"})
	contains(t, c.want(403, request{agent: chrome, ip: "192.0.2.2"}).body, "<button")
	contains(t, c.want(403, request{agent: chrome, path: "/a/b/blame/c", ip: "192.0.2.3"}).body, "<script>")
}

func TestChallengeExample(t *testing.T) {
	c := example(t, "challenge")
	contains(t, c.want(200, request{agent: chrome, path: "/a/blame/b"}).body, "challenge")
	contains(t, c.want(200, request{agent: chrome, path: "/challenge/script.js"}).body, "challenge")
	equal(t, "an ordinary page", c.want(200, request{agent: chrome}).body, "The site.")
	equal(t, "a tool", c.want(200, request{agent: "git/2.45.0", path: "/a/blame/b"}).body, "The site.")
	c.want(403, request{agent: gptbot, path: "/a/blame/b"})
}

func TestReplayExamplePrintsWhatTheManualShows(t *testing.T) {
	manual, err := os.ReadFile("../docs/getting-started.md")
	must(t, err)
	contains(t, string(manual), newCaddy(t).robots("replay", "--file", "examples/replay/robots.txt", "examples/replay/access.log.gz"))
}

func TestCDNExample(t *testing.T) {
	caddyfile, err := os.ReadFile("../examples/cdn/Caddyfile")
	must(t, err)
	// Mocks stand in for the operator and for DNS.
	list := serveHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"prefixes":[{"ipv4Prefix":"192.0.2.0/24"}]}`)
	}))
	before, after, found := strings.Cut(string(caddyfile), "verify {\n")
	if !found {
		t.Fatal("the example has no verify block")
	}
	c := newCaddy(t)
	c.start(c.write("Caddyfile", before+"verify {\nresolvers 127.0.0.1:"+c.port2+"\nranges Googlebot http://127.0.0.1:"+list+"\n"+after))

	forger := request{agent: "Googlebot/2.1", ip: "192.0.2.1, 203.0.113.1"}
	c.want(200, forger)
	eventually(t, "the forger is refused", func() bool { return c.send(forger).status == 403 })
	c.want(200, request{agent: "Googlebot/2.1", ip: "192.0.2.1"})
	c.want(200, request{agent: chrome, ip: "203.0.113.1"})
}
