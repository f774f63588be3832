package verify

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"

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

// serveDNS answers from zone, which maps an address to its name and a name to its address.
func serveDNS(t *testing.T, zone func(key string) string) string {
	t.Helper()
	conn, err := new(net.ListenConfig).ListenPacket(t.Context(), "udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	started := make(chan struct{})
	server := &dns.Server{PacketConn: conn, NotifyStartedFunc: func() { close(started) }, Handler: dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
		question, reply := query.Question[0], new(dns.Msg).SetReply(query)
		reply.RecursionAvailable = true
		switch value := zone(question.Name); value {
		case silence:
			return
		case servfail:
			reply.Rcode = dns.RcodeServerFailure
		case "":
			reply.Rcode = dns.RcodeNameError
		default:
			if record, err := dns.NewRR(question.Name + " " + dns.TypeToString[question.Qtype] + " " + value); err == nil {
				reply.Answer = append(reply.Answer, record)
			}
		}
		_ = w.WriteMsg(reply)
	})}
	go func() { _ = server.ActivateAndServe() }()
	<-started
	t.Cleanup(func() { _ = server.Shutdown() })
	return conn.LocalAddr().String()
}

func always(value string) func(string) string { return func(string) string { return value } }

var byDNS = Method{Domains: []string{"googlebot.com"}}

func TestReverseDNS(t *testing.T) {
	for what, c := range map[string]struct {
		ip, name, forward string
		want              origin.Identity
	}{
		"a true bot":           {"192.0.2.1", "crawl-1.googlebot.com.", "192.0.2.1", origin.Verified},
		"IPv6":                 {"2001:db8::1", "Crawl-1.GoogleBot.com.", "2001:db8::1", origin.Verified},
		"a forged PTR":         {"192.0.2.1", "crawl-1.googlebot.com.", "192.0.2.2", origin.Impostor},
		"a PTR to nowhere":     {"192.0.2.1", "crawl-1.googlebot.com.", "", origin.Impostor},
		"the domain as a part": {"192.0.2.1", "googlebot.com.evil.example.", "192.0.2.1", origin.Impostor},
		"a look-alike":         {"192.0.2.1", "crawl.evilgooglebot.com.", "192.0.2.1", origin.Impostor},
		"NXDOMAIN":             {"192.0.2.1", "", "", origin.Impostor},
		"SERVFAIL":             {"192.0.2.1", servfail, "", origin.Unknown},
		"SERVFAIL, forward":    {"192.0.2.1", "crawl-1.googlebot.com.", servfail, origin.Unknown},
	} {
		t.Run(what, func(t *testing.T) {
			reverse, _ := dns.ReverseAddr(c.ip)
			zone := map[string]string{reverse: c.name, c.name: c.forward}
			tr := newTrial(t, byDNS, serveDNS(t, func(key string) string { return zone[key] }))
			if got := tr.ask(c.ip); got != origin.Unknown {
				t.Errorf("before the look-up: got %s", got)
			}
			tr.want(c.ip, c.want)
		})
	}
}

func TestTheNextResolverIsAskedWhenOneNeverAnswers(t *testing.T) {
	for want, next := range map[origin.Identity]string{origin.Unknown: silence, origin.Impostor: ""} {
		tr := newTrial(t, byDNS, serveDNS(t, always(silence)), serveDNS(t, always(next)))
		tr.checks["bot"][0].(*domainCheck).timeout = 300 * time.Millisecond
		tr.want("192.0.2.1", want)
	}
}

func TestAFloodOfClaimsIsBounded(t *testing.T) {
	var queries atomic.Int32
	tr := newTrial(t, byDNS, serveDNS(t, func(string) string { queries.Add(1); return "" }))
	for n := range 5000 {
		tr.ask(fmt.Sprintf("2001:db8::%x", n))
		tr.ask("192.0.2.1")
		if n%10 == 0 {
			tr.tasks.running.Wait()
		}
	}
	if got := queries.Load(); got != lookupsASecond {
		t.Errorf("%d queries in one second", got)
	}

	tr = newTrial(t, byDNS, serveDNS(t, always(silence)))
	for n := range 5000 {
		tr.ask(fmt.Sprintf("2001:db8::%x", n))
	}
	if d := tr.checks["bot"][0].(*domainCheck); d.rate.TokensAt(tr.now) != lookupsASecond-lookupsAtOnce {
		t.Errorf("%v look-ups wait for a silent resolver", lookupsASecond-d.rate.TokensAt(tr.now))
	}
}

const published = `{"creationTime": "2026-01-01T00:00:00", "prefixes": [{"ipv4Prefix": "192.0.2.0/24"}, {"ipv6Prefix": "2001:db8::/32"}]}`

func serveList(t *testing.T, list func(w http.ResponseWriter)) Method {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { list(w) }))
	t.Cleanup(server.Close)
	return Method{Ranges: []string{server.URL}}
}

func text(body string) func(http.ResponseWriter) {
	return func(w http.ResponseWriter) { fmt.Fprint(w, body) }
}

func TestABadListKeepsTheLastGoodOne(t *testing.T) {
	for what, bad := range map[string]func(http.ResponseWriter){
		"an error as JSON": text(`{"error": "slow down", "your_ip": "203.0.113.5"}`),
		"empty":            text(""), "no ranges": text(`{"prefixes": []}`), "cut": text(published[:90]), "a page": text("<html>Sorry</html>"),
		"huge": text(strings.Repeat("198.51.100.1\n", 400_000)), "everything": text("0.0.0.0/0"),
		"an error": func(w http.ResponseWriter) { http.Error(w, "198.51.100.1", http.StatusBadGateway) },
		"cut lines": func(w http.ResponseWriter) {
			w.Header().Set("Content-Length", "99")
			fmt.Fprintln(w, "198.51.100.1")
		},
	} {
		t.Run(what, func(t *testing.T) {
			var fetches atomic.Int32
			tr := newTrial(t, serveList(t, func(w http.ResponseWriter) {
				if fetches.Add(1) == 1 {
					text(published)(w)
				} else {
					bad(w)
				}
			}))
			if fetches.Load() != 0 {
				t.Error("fetched before it was needed")
			}
			for day, outsider := range []origin.Identity{origin.Impostor, origin.Impostor, origin.Unknown} {
				tr.want("192.0.2.1", origin.Verified)
				tr.want("2001:db8::1", origin.Verified)
				tr.want("198.51.100.1", outsider)
				if fetches.Load() != int32(day+1) || tr.faults.Load() != int32(day) {
					t.Errorf("day %d: %d fetches, %d faults", day, fetches.Load(), tr.faults.Load())
				}
				tr.now = tr.now.Add(24 * time.Hour)
			}
		})
	}
}

func TestNobodyWaitsForAList(t *testing.T) {
	release := make(chan struct{})
	tr := newTrial(t, serveList(t, func(w http.ResponseWriter) { <-release; text(published)(w) }))
	if got := tr.ask("198.51.100.1"); got != origin.Unknown {
		t.Errorf("got %s", got)
	}
	close(release)
	tr.want("198.51.100.1", origin.Impostor)
}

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

func TestFormsOfAList(t *testing.T) {
	want := []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24"), netip.MustParsePrefix("2001:db8::/32")}
	for _, list := range listForms {
		if got, err := readRanges(strings.NewReader(list)); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: got %v, %v", list, got, err)
		}
	}
}

func FuzzRanges(f *testing.F) {
	for _, list := range listForms {
		f.Add(list)
	}
	f.Fuzz(func(t *testing.T, list string) {
		prefixes, err := readRanges(strings.NewReader(list))
		if (err == nil) != (len(prefixes) > 0) || slices.ContainsFunc(prefixes, func(p netip.Prefix) bool { return p.Bits() < 8 || p != p.Masked() }) {
			t.Errorf("got %v, %v", prefixes, err)
		}
	})
}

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

var catalogue = agent.NewCatalogue()
