package robotstxt_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/caddyrobots/caddy-robots/robotstxt"
)

// naiveVerdict tries every rule as a regular expression, and returns the deciding line from 1.
func naiveVerdict(lines []string, url string) (allowed bool, line int) {
	allowed, longest := true, -1
	for i, text := range lines {
		field, value, _ := strings.Cut(text, ": ")
		if field == "User-agent" {
			continue
		}
		glob, anchored := strings.CutSuffix(value, "$")
		expression := "^" + strings.ReplaceAll(regexp.QuoteMeta(glob), `\*`, ".*")
		if anchored {
			expression += "$"
		}
		wins := len(value) > longest || len(value) == longest && field == "Allow" && !allowed
		if wins && regexp.MustCompile(expression).MatchString(url) {
			allowed, longest, line = field == "Allow", len(value), i+1
		}
	}
	return allowed, line
}

func TestMatcherAgreesWithANaiveOne(t *testing.T) {
	random := rand.New(rand.NewPCG(9309, 1))
	text := func(alphabet string, longest int) string {
		letters := make([]byte, random.IntN(longest+1))
		for i := range letters {
			letters[i] = alphabet[random.IntN(len(alphabet))]
		}
		return string(letters)
	}
	refused := 0
	for range 1500 {
		lines := []string{"User-agent: *"}
		for range random.IntN(14) {
			field := []string{"Allow", "Disallow", "User-agent: *\nDisallow"}[random.IntN(3)]
			rule := fmt.Sprintf("%s: %c%s%s", field, "//*"[random.IntN(3)], text("aab=**", 7), text("$", 1))
			lines = append(lines, strings.Split(rule, "\n")...)
		}
		group := parse(t, strings.Join(lines, "\n")).Group("*")
		for range 8 {
			url := "/" + text("aab=", 10)
			allowed, line := naiveVerdict(lines, url)
			if got := group.Check(robotstxt.NewURL(url)); got.Allowed != allowed || got.Line.Number != line {
				t.Fatalf("%q on %s: got %+v, want %v by line %d", lines, url, got, allowed, line)
			}
			if !allowed {
				refused++
			}
		}
	}
	if refused < 2000 || refused > 10000 {
		t.Errorf("%d of 12000 refused: the inputs no longer test both outcomes", refused)
	}
}

func FuzzFile(f *testing.F) {
	f.Add("User-agent: *\nDisallow: /a*b$\nAllow: /a/index.html\nCrawl-delay: 0,5", "/a/../axb?")
	f.Add("\xff\xfeU\x00", "http://h//%2e")
	f.Add("user agent: *\rdisallow /%e9\u00a0#\r\nRequest-rate: 1/2m", "*")
	f.Fuzz(func(t *testing.T, text, target string) {
		group := parse(t, text).Group("*")
		if group == nil {
			return
		}
		if result := group.Check(robotstxt.NewURL(target)); !result.Allowed && result.Line.Number == 0 {
			t.Error("a refusal has no line")
		}
		if !group.Check(robotstxt.NewURL("/robots.txt")).Allowed {
			t.Error("the file forbids itself")
		}
		if delay, _ := group.CrawlDelay(); delay < 0 {
			t.Errorf("a delay of %v", delay)
		}
	})
}
