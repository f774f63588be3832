package e2e

import (
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
)

type scorecard struct {
	Name, Class                   string
	Requests, Unbound, Disallowed int
	TooFast                       int `json:"too_fast"`
	FileReads                     int `json:"file_reads"`
}

type figures struct {
	Verdicts         map[string]int
	Bots             []scorecard
	Requests, People int
}

func (c *caddy) figures(args ...string) (f figures) {
	c.t.Helper()
	must(c.t, json.Unmarshal([]byte(c.robots(append(args, "--json")...)), &f))
	return f
}

func TestReplayOfCaddysOwnLogGivesTheVerdictsItGaveLive(t *testing.T) {
	c := newCaddy(t)
	file := c.write("robots.txt", "User-agent: *\nDisallow: /private/\nCrawl-delay: 3600\n\nUser-agent: Wget\nDisallow: /*.zip$\n")
	c.serve("", "log {\noutput file {$DIR}/access.log\n}\nrobots {$DIR}/robots.txt\nrewrite /page /private/page\nrespond ok")
	agents := []string{chrome, gptbot, ccbot, "Googlebot/2.1", "bingbot/2.0", "Wget/1.21", "curl/8.5.0", "AcmeSpider/1", ""}
	paths := []string{"/", "/page", "/private/a", "//private/a", "/%70rivate/", "/a.zip", "/robots.txt"}

	var clients sync.WaitGroup
	var mu sync.Mutex
	statuses := map[int]int{}
	for seed := range uint64(4) {
		clients.Go(func() {
			random := rand.New(rand.NewPCG(seed, 1))
			pick := func(from ...string) string { return from[random.IntN(len(from))] }
			for range 150 {
				got := c.send(request{agent: pick(agents...), path: pick(paths...), host: pick("a.example", "B.example:80"), ip: pick("192.0.2.1", "198.51.100.1")})
				mu.Lock()
				statuses[got.status]++
				mu.Unlock()
			}
		})
	}
	clients.Wait()
	eventually(t, "all is logged", func() bool {
		log, _ := os.ReadFile(c.path("access.log"))
		return strings.Count(string(log), "\n") == 600
	})

	replayed := c.figures("replay", "--file", file, c.path("access.log"))
	equal(t, "replayed against live", replayed, c.figures("status"))
	refused, early := replayed.Verdicts["disallowed"], replayed.Verdicts["too_fast"]
	equal(t, "the statuses that clients saw", statuses, map[int]int{200: 600 - refused - early, 403: refused, 429: early})
	equal(t, "one host", c.figures("replay", "--host", "b.example", "--file", file, c.path("access.log")), c.figures("status", "--host", "b.example"))
}

func TestReplayTakesStandardInputAndOverwritesNoLog(t *testing.T) {
	c := newCaddy(t)
	cmd := c.command("robots", "replay", "--file", "examples/replay/robots.txt")
	log, err := os.Open("../examples/replay/access.log.gz")
	must(t, err)
	defer log.Close()
	cmd.Stdin = log
	out, err := cmd.Output()
	must(t, err)
	contains(t, string(out), "GreedyBot")

	got := c.run("robots", "replay", "--file", "examples/replay/robots.txt", "--html", c.write("access.log", "precious"), "examples/replay/access.log.gz")
	equal(t, "status", got.status, 1)
	contains(t, got.stderr, "would overwrite")
}

// hostile has been asked by bots whose names and URLs are markup and terminal codes.
func hostile(t *testing.T) *caddy {
	t.Helper()
	c := newCaddy(t).serve("", "log {\noutput file {$DIR}/access.log\n}\nrobots_report /bots\n"+oneStrike)
	for _, agent := range []string{"<script>alert`1`<Bot", "<img\u202eBot/1", "\u009b2JBot/1", strings.Repeat("W", 60) + "Bot", gptbot} {
		c.want(403, request{agent: agent, host: "127.0.0.1", ip: "2001:db8:ffff:ffff::1", path: `/private/?"><img/src=x/onerror=alert(1)>` + strings.Repeat("W", 200)})
	}
	return c
}

func TestHostileTextStaysTextInTheTerminal(t *testing.T) {
	c := hostile(t)
	status := c.robots("status")
	contains(t, status, "5 bans in force", "5 refused", `\u202e`, `\u009b`)
	for _, printed := range []string{status, c.robots("replay", "--file", "examples/static/site/robots.txt", c.path("access.log"))} {
		equal(t, "holds a control character", strings.ContainsAny(printed, "\u202e\u009b"), false)
	}
	equal(t, "a misspelt parameter", c.askAdmin("GET", "/robots/stats?hosts=a", "").status, 400)
}

func TestTheReportInChromium(t *testing.T) {
	b, c := newBrowser(t), hostile(t)
	c.robots("replay", "--file", "examples/static/site/robots.txt", "--html", c.path("report.html"), c.path("access.log"))
	c.write("admin.html", c.askAdmin("GET", "/robots/report", "").body)
	saved := "http://127.0.0.1:" + serveHTTP(t, http.FileServer(http.Dir(c.dir)))
	for _, page := range []string{"http://127.0.0.1:" + c.port + "/bots", saved + "/admin.html", saved + "/report.html"} {
		for scheme, background := range map[string]string{"light": "rgb(245, 246, 248)", "dark": "rgb(17, 20, 26)"} {
			b.emulate(360, scheme)
			equal(t, page, b.visit(page), 200)
			equal(t, "the style that the policy admits", b.eval("getComputedStyle(document.body).backgroundColor"), background)
			equal(t, "width on a phone", b.eval("document.documentElement.scrollWidth <= 360"), "true")
			equal(t, "injected, and fetched", b.eval(`[document.querySelectorAll("script, img").length, performance.getEntriesByType("resource").length]`), "0,0")
			equal(t, "a bar is drawn", b.eval(`document.querySelector(".chart rect").getBoundingClientRect().height > 0`), "true")
			contains(t, b.eval("document.body.innerText"), "GPTBot", "><img/src=x/onerror=alert(1)>", `\u202e`)
		}
	}
}
