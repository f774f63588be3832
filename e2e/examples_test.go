package e2e

import (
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
