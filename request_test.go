package robots_test

import (
	"strings"
	"testing"
	"time"
)

func TestMisforwardedAddressIsWarnedOfNowAndThen(t *testing.T) {
	serve(t, private, fromFile, func(s *site) {
		forwarded := s.as(gptbot).from("198.51.100.1").with("X-Forwarded-For", "192.0.2.1")
		forwarded.want(403, "/private/a", "/private/b")
		s.wantLogged(1, "option trusted_proxies to")
		time.Sleep(11 * time.Minute)
		forwarded.want(403, "/private/a")
		s.wantLogged(2, "option trusted_proxies to")

		s.global = "servers {\ntrusted_proxies static 198.51.100.0/24\n}"
		s.load(fromFile)
		forwarded.with("X-Forwarded-For", "192.0.2.1, 198.51.100.9").want(403, "/private/a")
		s.wantLogged(0, "trusted_proxies_strict")
		forwarded.with("X-Forwarded-For", "192.0.2.1, 203.0.113.9").want(403, "/private/a")
		s.wantLogged(1, "trusted_proxies_strict")
	})
}

func TestOnceProxiesAreNamedAnyOtherPeerIsTakenAtItsOwnAddress(t *testing.T) {
	for global, status := range map[string]int{"": 200, "servers {\ntrusted_proxies static private_ranges\n}": 403} {
		for _, name := range []string{"X-Real-Ip", "X-Forwarded-For", "Forwarded"} {
			timed(t, func(s *site) {
				s.global = global
				s.write("robots.txt", private)
				s.load(withTrap)
				s.as(chrome).with(name, "192.0.2.9").want(status, "/trap/", "/")
			})
		}
	}
}

func TestSpellingsThatReachOneSiteAreOneHost(t *testing.T) {
	serve(t, private, "@site host example.org\nhandle @site {\n"+withTrap+"\n}", func(s *site) {
		s.as(gptbot).want(403, "/trap/")
		for _, host := range []string{"example.org]", "[example.org", "[example.org]", "[EXAMPLE.org]:80"} {
			s.as(gptbot).at(host).want(403, "/")
		}
	})
}

func TestAnOverlongURLIsOffLimits(t *testing.T) {
	serve(t, private, "robots DIR/robots.txt\nrespond {http.robots.off_limits}", func(s *site) {
		s.as(chrome).wantBody("/a/"+strings.Repeat("../", 3000)+"private/a", "true")
	})
}
