package robots_test

import (
	"html"
	"regexp"
	"strings"
	"testing"
	"time"
)

var withTrap = withOptions("trap /trap/")

func TestTheTrapIsInEveryGroup(t *testing.T) {
	for file, want := range map[string]string{
		private: "User-agent: *\nDisallow: /trap/\nDisallow: /private/\n",
		"":      "User-agent: *\nDisallow: /trap/\n",
		"User-agent: a\nUser-agent: b # two\nAllow: /": "User-agent: a\nUser-agent: b # two\nDisallow: /trap/\nAllow: /\nUser-agent: *\nDisallow: /trap/\n",
		"User-agent: a": "User-agent: a\nDisallow: /trap/\nUser-agent: *\nDisallow: /trap/\n",
	} {
		serve(t, file, withTrap, func(s *site) { s.as(chrome).wantBody("/robots.txt", want) })
	}
}

func TestTheTrapBansACrawlerAtOnce(t *testing.T) {
	serve(t, private+"\nUser-agent: curl\nDisallow:\n", withTrap, func(s *site) {
		s.as(gptbot).offend(20) // without ban there are no strikes
		s.as(gptbot).want(200, "/", "/trapeze")
		s.as(gptbot).want(403, "/%74rap/a", "/")

		s.as(feedbot).want(200, "/trap/", "/")
		s.as(curl).want(403, "/trap/")
		s.as(curl).want(200, "/")
		time.Sleep(time.Hour)
		s.as(gptbot).want(200, "/")
	})
}

func TestABrowsersBanSparesWhoIsSignedInOrSendsAForm(t *testing.T) {
	serve(t, private, withTrap, func(s *site) {
		s.as(chrome).want(403, "/trap/a", "/")
		s.as(chrome).using("HEAD").want(403, "/")
		s.as(chrome).want(200, "/robots.txt", "/.well-known/acme-challenge/x")
		for _, spared := range []client{
			s.as(chrome).with("Cookie", "a=b"), s.as(chrome).with("Authorization", "Basic x"), s.as(chrome).using("POST"),
			s.as(chrome).from("203.0.113.2"), s.as(chrome).at("other.example"), s.as(curl), s.as(gptbot),
		} {
			spared.want(200, "/")
		}
	})
}

func TestWhichBrowsersTheTrapSpares(t *testing.T) {
	for header, spared := range map[string]bool{
		"Sec-Fetch-Site: cross-site": true, "Sec-Fetch-Site: same-site": true, "Sec-Fetch-Dest: iframe": true, "Sec-Fetch-Mode: no-cors": true,
		"Sec-Purpose: prefetch": true, "Purpose: prefetch": true, "X-Moz: prefetch": true, "Accept: image/avif,*/*": true,
		"Referer: https://evil.example/": true, "Referer: http://example.org.evil.example/": true, "Referer: http://example.org:81/": true,
		"Referer: %": true, "Origin: null": true, "X-Forwarded-For: 198.51.100.1": true,
		"Sec-Fetch-Site: same-origin": false, "Sec-Fetch-Site: none": false, "Sec-Fetch-Dest: document": false,
		"Referer: http://example.org/a": false, "Accept: text/html,image/avif": false, "Accept: */*": false,
	} {
		serve(t, private, withTrap, func(s *site) {
			name, value, _ := strings.Cut(header, ": ")
			s.as(chrome).with(name, value).get("/trap/")
			equal(t, header+" is spared", s.as(chrome).get("/").status == 200, spared)
		})
	}
	serve(t, private, withTrap, func(s *site) {
		s.as(chrome).from("192.168.0.1").want(200, "/trap/", "/")
	})
}

var formAction = regexp.MustCompile(`<form method="post" action="([^"]+)"`)

// button returns where the button on the page at target posts to.
func (c client) button(target string) string {
	c.site.t.Helper()
	page := c.get(target)
	match := formAction.FindStringSubmatch(page.body)
	if match == nil {
		c.site.t.Fatalf("no button at %s: %d %s", target, page.status, page.body)
	}
	return html.UnescapeString(match[1])
}

func TestTheButtonLiftsABan(t *testing.T) {
	serve(t, private, withOptions("trap /trap/\nban {\nfor 2h\naction abort\n}"), func(s *site) {
		person := s.as(chrome).from("2001:db8::1")
		wantSentTo := func(button, page string) {
			t.Helper()
			got := person.using("POST").get(button)
			equal(t, "status", got.status, 303)
			equal(t, "location", got.header.Get("Location"), page)
		}
		wantSentTo(person.button("/trap/a"), "/")
		person.want(200, "/")

		person.want(403, "/trap/a")
		button := person.button("/a?b=c")
		person.using("POST").want(403, button+"0", "/?robots-lift=", strings.Replace(button, "lift=", "lift=1", 1))
		person.from("2001:db8::2").using("POST").want(403, button)
		person.want(403, button, "/")
		time.Sleep(time.Hour)
		person.using("POST").want(403, button)

		button = person.button(button)
		s.stop()
		s.load(withTrap)
		wantSentTo(button, "/a?b=c")
		wantSentTo(button, "/a?b=c") // a double click
		person.want(200, "/")

		person.want(403, "/trap/a")
		person.using("POST").want(403, button)
	})
}

func TestTheButtonLeadsNowhereElse(t *testing.T) {
	serve(t, private, withTrap, func(s *site) {
		s.as(chrome).want(403, "/trap/")
		for _, target := range []string{"//evil.example/", `/\evil.example/`, "/" + strings.Repeat("a", 3000)} {
			if button := s.as(chrome).button(target); !strings.HasPrefix(button, "/?robots-lift=") {
				t.Errorf("%.30s: the button posts to %.30s", target, button)
			}
		}
		page := s.as(chrome).get(`/?"><script>`)
		contains(t, page.header.Get("Content-Security-Policy"), "default-src 'none'")
		equal(t, "holds a script", strings.Contains(page.body, "<script"), false)
		equal(t, "location", s.as(chrome).from("192.0.2.7").using("POST").get(`/\evil.example/?robots-lift=x`).header.Get("Location"), "/")
	})
}
