package robots

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/caddyrobots/caddy-robots/internal/ban"
	"github.com/caddyrobots/caddy-robots/internal/origin"
	"github.com/caddyrobots/caddy-robots/internal/policy"
	"github.com/caddyrobots/caddy-robots/internal/store/redisstore"
)

// What keeps the trap and bans from costing a person anything.

// Anonymous implements [policy.Circumstances].
func (v *visit) Anonymous() bool {
	header := v.http.Header
	return (v.method == http.MethodGet || v.method == http.MethodHead) && header["Cookie"] == nil && header["Authorization"] == nil
}

// SentByAPage implements [policy.Circumstances].
func (v *visit) SentByAPage() bool {
	header := v.http.Header
	isOtherThan := func(name string, values ...string) bool {
		return header[name] != nil && !slices.Contains(values, firstValue(header, name))
	}
	isForeign := func(name string) bool {
		from, err := url.Parse(firstValue(header, name))
		return header[name] != nil && (err != nil || origin.CanonicalHost(from.Host) != v.host() || from.Port() != portOf(v.http))
	}
	// Over plain HTTP a browser sends no Sec-Fetch-*, and a page can withhold Referer. Accept still tells a subresource.
	accept := firstValue(header, "Accept")
	asksForMedia := func(kind string) bool { return strings.HasPrefix(accept, kind) }
	// HTTP libraries accept anything too, but name no language.
	asksForScript := accept == "*/*" && header["Accept-Language"] != nil && header["Sec-Fetch-Dest"] == nil

	return isOtherThan("Sec-Fetch-Site", "same-origin", "none") ||
		isOtherThan("Sec-Fetch-Dest", "document") || isOtherThan("Sec-Fetch-Mode", "navigate") ||
		isOtherThan("Sec-Purpose") || isOtherThan("Purpose") || isOtherThan("X-Purpose") || isOtherThan("X-Moz") ||
		isForeign("Referer") || isForeign("Origin") || asksForScript ||
		slices.ContainsFunc([]string{"image/", "video/", "audio/", "text/css"}, asksForMedia)
}

func portOf(r *http.Request) string { return (&url.URL{Host: r.Host}).Port() }

// liftParameter ends the URL that the button posts to. The site's own paths are
// the only ones that are sure to reach this handler, and a query leaves the body unread.
const liftParameter = "robots-lift="

// cutToken splits the target of a press of the button into the page's and the token.
func cutToken(target string) (page, token string, found bool) {
	at := strings.LastIndex(target, liftParameter)
	if at < 1 || target[at-1] != '?' && target[at-1] != '&' {
		return target, "", false
	}
	return target[:at-1], target[at+len(liftParameter):], true
}

// localTarget returns a target if a browser can only take it for one on this site, and else the home page's.
func localTarget(target string) string {
	const longest = 2 << 10
	if len(target) > longest || !strings.HasPrefix(target, "/") || strings.HasPrefix(target, "//") || strings.ContainsAny(target, `\#`) {
		return "/"
	}
	return target
}

func (v *visit) serveBanPage(w http.ResponseWriter, b *ban.Ban) error {
	page, _, _ := cutToken(v.request.Target)
	page, separator := localTarget(page), "?"
	if strings.Contains(page, "?") {
		separator = "&"
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", ban.PagePolicy)
	w.WriteHeader(http.StatusForbidden)
	_ = b.WritePage(w, page+separator+liftParameter+b.Token(time.Now(), v.ClientIP())) // the client has gone
	return nil
}

// liftBan answers a press of the button.
func (v *visit) liftBan(w http.ResponseWriter, page, token string) error {
	engine, now := v.handler.engine, time.Now()
	w = beneathSiteHeaders(w)
	w.Header()["Cache-Control"] = noStore

	subject := ban.Subject{Host: v.host(), Bot: ban.Browser, Network: origin.NetworkOf(v.ClientIP())}
	if b := engine.Bans.Find(now, subject); b != nil {
		if !b.Accepts(now, v.ClientIP(), token) {
			v.decision = policy.Decision{Verdict: policy.Banned, Ban: b}
			return v.serveBanPage(w, b)
		}
		engine.Bans.Lift(now, b.Subject, false)
		if _, isShared := engine.Store.(sharedStore); isShared {
			v.sleep(redisstore.SpreadTime) // the redirect may lead to another server
		}
	}
	if engine.InTrap(page) {
		page = "/"
	}
	w.Header().Set("Location", localTarget(page))
	w.WriteHeader(http.StatusSeeOther)
	return nil
}
