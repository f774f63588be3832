package robotstxt_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/caddyrobots/caddy-robots/robotstxt"
)

const star = "User-agent: *\n"

func parse(t testing.TB, text string) *robotstxt.File {
	t.Helper()
	file, err := robotstxt.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return file
}

// expect checks URLs, each marked + if allowed or - if not, against one name's group.
func expect(t *testing.T, text, name, urls string) {
	t.Helper()
	group := parse(t, text).Group(name)
	if group == nil {
		t.Fatalf("no group %q in %q", name, text)
	}
	for url := range strings.FieldsSeq(urls) {
		if got := group.Check(robotstxt.NewURL(url[1:])); got.Allowed != (url[0] == '+') {
			t.Errorf("%q, as %s, want %s: got %+v", text, name, url, got)
		}
	}
}

func TestRFCMatching(t *testing.T) {
	for rules, urls := range map[string]string{
		"Disallow: /shop":                          "-/shop -/shop/a -/shopping +/Shop +/a/shop",
		"Disallow:":                                "+/ +/a",
		"Disallow: /a\nAllow: /a/b":                "-/a/c +/a/b",
		"Allow: /a\nDisallow: /a/b":                "+/a/c -/a/b",
		"Disallow: /a\nAllow: /a":                  "+/a",
		"Disallow: /a*c\nAllow: /abc":              "+/abc -/axc",
		"Disallow: /*.zip$":                        "-/a.zip -/a.zip.zip +/a.zip?x +/a.zipx",
		"Disallow: /\nAllow: /$":                   "+/ -/a",
		"Disallow: *sort=":                         "-/a?sort=up +/sort",
		"Disallow: /a**b*$":                        "-/ab -/a/b/c +/a",
		"Disallow: /find?q=":                       "-/find?q=1 +/find",
		"Disallow: /a$b":                           "-/a$b -/a%24b +/a",
		"Disallow: /a%2Ab":                         "-/a*b -/a%2ab +/axb",
		"Disallow: /%7eme\nDisallow: /~you":        "-/~me -/%7Eyou",
		"Disallow: /a%3Ab":                         "-/a%3ab +/a:b",
		"Disallow: /a # why\n# Disallow: /b":       "-/a +/b",
		"Disallow: /a\n\n\nSitemap: x\nAllow: /ab": "-/a +/ab",
		"Disallow: /":                              "+/robots.txt -/a/robots.txt",
	} {
		expect(t, star+rules, "*", urls)
	}
}

func TestRFCGroups(t *testing.T) {
	const text = "Disallow: /early\n" + star + "Disallow: /s\nUser-agent: a\nUser-agent: B\nDisallow: /ab\nUser-agent: A\nDisallow: /x\nUser-agent: c"
	expect(t, text, "*", "-/s +/ab +/early")
	expect(t, text, "a", "+/s -/ab -/x")
	expect(t, text, "b", "+/s -/ab +/x")
	expect(t, text, "C", "+/s +/x")
	if parse(t, text).Group("d") != nil {
		t.Error("a name that is not in the file has a group")
	}
}

func TestExtensionFilesAsPeopleSaveThem(t *testing.T) {
	const clean = star + "Disallow: /né\nDisallow: /a b\n"
	little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(clean)
	for _, text := range []string{
		clean, "\ufeff" + clean, little, big, "# \xe9\n" + clean, "My rules\n" + clean, strings.TrimSpace(clean),
		strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r"),
		strings.ReplaceAll(clean, "\n", "\u00a0\n\u3000\t"), strings.ReplaceAll(clean, ": ", "\u2009:\u200b"),
	} {
		expect(t, text, "*", "-/n%C3%A9 -/n%c3%a9 -/né -/a%20b +/a +/n")
	}
}

func TestExtensionTypos(t *testing.T) {
	expect(t, "useragent: *\nDisalow: /a\nDISSALLOW : /b\nDisallow /c\nDisallow /d /e\nDeny: /f", "*", "-/a -/b -/c +/d +/f")
	expect(t, "User agent: x\nDisallow: /", "x", "-/")
}

func TestExtensionRules(t *testing.T) {
	expect(t, star+"Disallow: /\nAllow: /a/index.html", "*", "+/a/ -/a/b -/a")
	expect(t, star+"Disallow: /a/index.html", "*", "+/a/")
	expect(t, star+"Disallow: a\nDisallow: https://example.org/a\nDisallow: ?a", "*", "+/ +/a +/?a")
	const dollar = "User-agent: Yahoo! Slurp\nUser-agent: other\nDisallow: /a$b"
	expect(t, dollar, "yahoo! slurp", "-/a +/a$b")
	expect(t, dollar, "other", "+/a -/a$b")
}

func TestExtensionNames(t *testing.T) {
	for written, name := range map[string]string{
		"MJ12bot": "mj12BOT", "360Spider": "360spider", "Web Copier/4.5": "web copier", "FooBot*": "foobot",
		"a.b_c": "a.b_c", "* # all": "*", "* and more": "*", "ЯндексБот": "яндексбот", strings.Repeat("N", 70): strings.Repeat("N", 70),
	} {
		expect(t, "User-agent: "+written+"\nDisallow: /", name, "-/")
	}
	if parse(t, "User-agent: MJ12bot\nUser-agent: /1.0\nDisallow: /").Group("mj") != nil {
		t.Error("a name was cut at its digits")
	}
}

func TestExtensionLinesThatEndAListOfNames(t *testing.T) {
	for field := range strings.FieldsSeq("Crawl-delay Request-rate Visit-time Noindex Nofollow Noarchive Content-Signal Content-Usage") {
		expect(t, star+field+": 1\nUser-agent: bad\nDisallow: /", "*", "+/")
	}
	for field := range strings.FieldsSeq("Sitemap Host Unheard-of") {
		expect(t, star+field+": 1\nUser-agent: bad\nDisallow: /", "*", "-/")
	}
}

func TestExtensionDelays(t *testing.T) {
	for lines, want := range map[string]time.Duration{
		"Crawl-delay: 10": 10 * time.Second, "Crawl-delay: 0.5": 500 * time.Millisecond, "Crawl-delay: .5": 500 * time.Millisecond,
		"Crawl-delay: 0,5": 500 * time.Millisecond, "Crawl-delay: 10s": 10 * time.Second, "Crawl-delay: 3 seconds": 3 * time.Second,
		"Crawl-delay: 99999999999999999999": 365 * 24 * time.Hour,
		"Crawl-delay: -1":                   0, "Crawl-delay: 1e3": 0, "Crawl-delay: inf": 0, "Crawl-delay:": 0, "Crawl-delay: 5 weeks": 0,
		"Request-rate: 1/10s": 10 * time.Second, "Request-rate: 30/1m": 2 * time.Second, "Request-rate: 1/5": 5 * time.Second,
		"Request-rate: 0/5": 0, "Request-rate: 1/5s 0800-1200": 0,
		"Request-rate: 1/1s\nCrawl-delay: 9":            9 * time.Second,
		"Crawl-delay: 9\nRequest-rate: 1/1s":            9 * time.Second,
		"Crawl-delay: 9\n" + star + "Crawl-delay: 2":    2 * time.Second,
		"Crawl-delay: 0\nCrawl-delay: 2":                0,
		"Crawl-delay: soon\nRequest-rate: 1/2s":         2 * time.Second,
		"Disallow:\nUser-agent: other\nCrawl-delay: 20": 0,
	} {
		if got, _ := parse(t, star+lines).Group("*").CrawlDelay(); got != want {
			t.Errorf("%q: got %v, want %v", lines, got, want)
		}
	}
}

func TestExtensionResolvedURLs(t *testing.T) {
	expect(t, star+"Disallow: /in/\nDisallow: /*.db$", "*",
		"-//in/a -/./in/a -/x/../in/a -/x/%2E%2e/in/ -/in%2fa -/../in/a -/a.db? -/a.db/. -http://h/in/a +/x?/../in/ +/%252Fin/ +http://h")
	expect(t, star+"Disallow: /\nAllow: /a//b\nAllow: /c%2fd\nAllow: /e?\nAllow: /f/", "*",
		"+/a//b +/c%2Fd +/e? -/a//b/../../x -/c%2Fd%2F..%2F..%2Fx -/f/../x +/f//x +/.well-known/acme-challenge/t -/.well-known/acme-challenge/../../x")

	group := parse(t, star+"Disallow: /in/").Group("*")
	line := robotstxt.Line{Number: 2, Text: "Disallow: /in/"}
	for url, want := range map[string]robotstxt.Result{"//in/": {Line: line, Resolved: true}, "/in//": {Line: line}} {
		if got := group.Check(robotstxt.NewURL(url)); got != want {
			t.Errorf("%s: got %+v, want %+v", url, got, want)
		}
	}
}

func TestSizeLimit(t *testing.T) {
	parse(t, strings.Repeat("#", robotstxt.MaxSize))
	if _, err := robotstxt.Parse(make([]byte, robotstxt.MaxSize+1)); !errors.Is(err, robotstxt.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}

// numbered repeats a line with each number below count.
func numbered(format string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format+"\n", i)
	}
	return text.String()
}

// sharedRules has count names that share count rules, and that each have one of their own.
func sharedRules(count int) string {
	return numbered("User-agent: bot%d", count) + numbered("Disallow: /shared/%d/", count) +
		numbered("User-agent: bot%[1]d\nAllow: /shared/%[1]d/own", count)
}

func TestMemoryIsInProportionToTheFile(t *testing.T) {
	for name, text := range map[string]string{
		"shared rules": sharedRules(3000),
		"many stars":   star + "Disallow: /" + strings.Repeat("*a", 50_000) + "b\nDisallow: /" + strings.Repeat("*a", 50_000),
	} {
		if size := parse(t, text).Size(); size > 20*len(text) {
			t.Errorf("%s: %d bytes for a file of %d", name, size, len(text))
		}
	}
	expect(t, sharedRules(3000), "bot2999", "-/shared/1/ -/shared/1/own +/shared/2999/own")
}

func TestManyWildcardBranches(t *testing.T) {
	expect(t, star+numbered("Disallow: /*k%d=*&end", 3000), "*", "-/a?k2999=1&end -/k0=&end +/a?k2999=1 +/&end?k5=")
}

func TestVerdictDoesNotAllocate(t *testing.T) {
	file := parse(t, "User-agent: FooBot\n"+numbered("Disallow: /*/p%d*.html$", 200))
	allocs := testing.AllocsPerRun(10, func() { file.Group("FooBot").Check(robotstxt.NewURL("/a/p17/b.html")) })
	if allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}

func Example() {
	file, _ := robotstxt.Parse([]byte("User-agent: *\nDisallow: /drafts/\nCrawl-delay: 2"))
	group := file.Group("FooBot")
	if group == nil {
		group = file.Group("*")
	}
	result := group.Check(robotstxt.NewURL("/drafts/one?print"))
	delay, _ := group.CrawlDelay()
	fmt.Println(result.Allowed, result.Line.Number, result.Line.Text, delay)
	// Output: false 2 Disallow: /drafts/ 2s
}
