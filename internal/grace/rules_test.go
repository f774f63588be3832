package grace

import (
	"fmt"
	"strings"
	"testing"

	"github.com/caddyrobots/caddy-robots/robotstxt"
)

func summary(t *testing.T, text string) *Rules {
	t.Helper()
	file, err := robotstxt.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return Summarize(text, file)
}

const (
	star   = "User-agent: *\nDisallow: /a\nAllow: /a/b\nCrawl-delay: 5\n"
	gptbot = "User-agent: GPTBot\nDisallow: /g\n"
)

func lines(count int, format string) string {
	var text strings.Builder
	for n := range count {
		fmt.Fprintf(&text, format+"\n", n)
	}
	return text.String()
}

func TestForWhomAnEditIsStricter(t *testing.T) {
	huge, crowd := gptbot+star+lines(maxHashes, "Disallow: /%d"), lines(maxNames, "User-agent: bot%d")+star
	for name, c := range map[string]struct{ from, to, want string }{
		"a comment and the order":  {gptbot + star, "# new\n" + star + gptbot, ""},
		"a new Disallow":           {gptbot + star, gptbot + star + "Disallow: /c", "*"},
		"a lost Allow":             {star, strings.Replace(star, "Allow: /a/b", "", 1), "*"},
		"a longer delay":           {star, strings.Replace(star, "5", "6", 1), "*"},
		"a shorter delay":          {star, strings.Replace(star, "5", "4", 1), ""},
		"a new Allow":              {star, star + "Allow: /a/c", ""},
		"a lost Disallow":          {star + "Disallow: /c", star, ""},
		"a new group":              {star, gptbot + star, "gptbot"},
		"a new group that invites": {star, star + "User-agent: GPTBot\nDisallow:", ""},
		"a lost group":             {gptbot + star, star, "gptbot"},
		"a first file":             {"", gptbot + star, "* gptbot"},
		"no more file":             {star, "", ""},
		"any edit of a huge group": {huge, huge + "Allow: /z", "*"},
		"any edit among a crowd":   {crowd, crowd + "Allow: /z", "*"},
	} {
		if got := strings.Join(Change{From: summary(t, c.from), To: summary(t, c.to)}.Names(), " "); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
