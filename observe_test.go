package robots_test

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestABotsAccessLogLineGainsItsVerdict(t *testing.T) {
	serve(t, private, "log\n"+fromFile, func(s *site) {
		s.as(gptbot).want(403, "/private/a")
		s.as(chrome).want(200, "/")
		time.Sleep(time.Second)
		s.wantLogged(2, "handled request")
		s.wantLogged(1, "handled request", `"robots":`)
		s.wantLogged(1, `"robots":{"verdict":"disallowed","bot":"GPTBot","rule":"Disallow: /private/"}`)
	})
}

func TestMetricsCoverManyHandlersAndSurviveAReload(t *testing.T) {
	block := "@a host a.example\nrobots @a DIR/robots.txt {\ntrap /trap/\n}\n@b host b.example\nrobots @b DIR/{host}\nmetrics /metrics\n" +
		"robots DIR/robots.txt {\ncrawl_delay wait 1m\n}"
	serve(t, slow, block, func(s *site) {
		s.as(gptbot).at("a.example").want(403, "/trap/")
		s.load(block)
		s.write("b.example/a-folder-cannot-be-read", "")
		s.as(gptbot).at("b.example").want(403, "/private/")
		for n := range 3 {
			s.as(fmt.Sprintf("Made%dUpBot", n)).offend(1)
		}
		s.as(chrome).want(200, "/")
		held := s.as(ccbot).atOnce(2, "/")
		time.Sleep(time.Second)
		contains(t, s.as(curl).get("/metrics").body,
			`caddy_robots_requests_total{bot="GPTBot",class="crawler",verdict="disallowed"} 2`,
			`caddy_robots_requests_total{bot="other",class="crawler",verdict="disallowed"} 3`,
			`caddy_robots_requests_total{bot="other",class="browser",verdict="unbound"} 1`,
			"caddy_robots_active_bans 1", "caddy_robots_held_requests 1", "caddy_robots_load_failures_total 1", "caddy_robots_store_failures_total 0")
		held()
	})
}

func TestTheReportTellsRealRefusalsFromMonitoredOnes(t *testing.T) {
	serve(t, private, "robots_report /bots\n"+withOptions("mode monitor"), func(s *site) {
		s.as(gptbot).want(200, "/private/")
		contains(t, s.as(chrome).get("/bots").body, "nothing was refused")
		s.load("robots_report /bots\n" + fromFile)
		s.as(gptbot).offend(2)
		contains(t, s.as(chrome).get("/bots").body, "Of the refusals, 1 came in monitor mode")
	})
}

func TestTheReportIsOfItsHostAndBehindItsAuthentication(t *testing.T) {
	serve(t, private, "robots_report /bots\nheader >Cache-Control public\n"+withOptions("ban {\nafter 1\n}"), func(s *site) {
		contains(t, s.as(chrome).get("/bots").body, "No bot has come by yet")
		s.as(gptbot).from("192.0.2.1").offend(1)
		s.as(ccbot).from("192.0.2.2").at("other.example").offend(1)

		got := s.as(chrome).get("/bots")
		contains(t, got.body, "GPTBot", "192.0.2.1", "Disallow: /private/")
		for _, others := range []string{"CCBot", "ccbot", "192.0.2.2", "other.example"} {
			equal(t, "shows "+others, strings.Contains(got.body, others), false)
		}
		equal(t, "caching", got.header.Get("Cache-Control"), "no-store")
		contains(t, got.header.Get("Content-Security-Policy"), "default-src 'none'", "frame-ancestors 'none'")
		s.as(chrome).using("POST").want(405, "/bots")

		s.load("robots_report /bots\nbasic_auth /bots {\nowner $2a$10$VefN7y.K4HGQKAIGKqD.jeHCsAgqMwdCOYrfL.O1lRvn8WAteQeIu\n}\n" + fromFile)
		s.as(chrome).want(401, "/bots")
	})
}
