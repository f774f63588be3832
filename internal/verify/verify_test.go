package verify

import (
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caddyrobots/caddy-robots/internal/agent"
	"github.com/caddyrobots/caddy-robots/internal/origin"
)

// trial is a verifier of one bot, on a clock of its own, whose DNS server is a mock.
type trial struct {
	*Verifier
	t      *testing.T
	now    time.Time
	faults atomic.Int32
}

func newTrial(t *testing.T, method Method, resolvers ...string) *trial {
	t.Helper()
	tr := &trial{t: t, now: time.Now()}
	var err error
	if tr.Verifier, err = New(map[string]Method{"bot": method}, resolvers, func(error) { tr.faults.Add(1) }); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(tr.Close)
	return tr
}

func (tr *trial) ask(ip string) origin.Identity {
	return tr.Identify(tr.now, "bot", netip.MustParseAddr(ip))
}

// want checks the identity once the look-ups for it have ended. One method can start another.
func (tr *trial) want(ip string, want origin.Identity) {
	tr.t.Helper()
	tr.ask(ip)
	tr.tasks.running.Wait()
	if got := tr.ask(ip); got != want {
		tr.t.Errorf("%s: got %s, want %s", ip, got, want)
	}
}

const (
	servfail = "SERVFAIL"
	silence  = "silence"
)

var byDNS = Method{Domains: []string{"googlebot.com"}}

const published = `{"creationTime": "2026-01-01T00:00:00", "prefixes": [{"ipv4Prefix": "192.0.2.0/24"}, {"ipv6Prefix": "2001:db8::/32"}]}`

func TestAnImpostorNeedsEveryMethodToSayNo(t *testing.T) {
	for _, c := range []struct {
		list, ptr string
		want      origin.Identity
	}{{published, "", origin.Impostor}, {published, servfail, origin.Unknown}, {"", "", origin.Unknown}, {"198.51.100.1", "", origin.Verified}} {
		method := serveList(t, text(c.list))
		method.Domains = byDNS.Domains
		newTrial(t, method, serveDNS(t, always(c.ptr))).want("198.51.100.1", c.want)
	}
}

var listForms = []string{
	published,
	`["192.0.2.0/24", "2001:db8::/32"]`,
	"\ufeff# ours\r\n192.0.2.7/24 \r\n\r\n2001:db8::/32",
	"<!DOCTYPE html><html><code>" + strings.ReplaceAll(published, `"`, "&quot;") + "</code></html>",
}

var catalogue = agent.NewCatalogue()

func TestPublishedMethodsAreForCataloguedBots(t *testing.T) {
	for name, method := range Published() {
		if catalogue.Lookup(name) == nil || catalogue.KeyOf(name) != name || len(method.Domains)+len(method.Ranges) == 0 {
			t.Errorf("%s is not the name of a line of the catalogue, or has no method", name)
		}
		for _, source := range method.Ranges {
			if !strings.HasPrefix(source, "https://") || CheckSource(source) != nil {
				t.Errorf("%s: bad source %s", name, source)
			}
		}
	}
}

func TestEveryCataloguedNameOfYandexCanBeVerified(t *testing.T) {
	for bot := range agent.NewCatalogue().Bots() {
		if bot.Operator == "Yandex" && Published()[strings.ToLower(bot.Name)].Domains == nil {
			t.Errorf("no method for %s", bot.Name)
		}
	}
}
