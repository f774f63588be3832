package policy

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/caddyrobots/caddy-robots/internal/ban"
	"github.com/caddyrobots/caddy-robots/internal/origin"
)

// judgeBrowser needs no file: only the trap and bans can refuse a browser.
func (j *judgement) judgeBrowser() {
	if page, token, pressed := cutToken(j.Target); pressed && j.Method == http.MethodPost && !j.Monitor && (j.Punishment.IsOn() || j.Bans.HasActiveOnBrowsers()) {
		j.liftBan(page, token)
		return
	}
	b := j.findBan()
	trapped := b == nil && j.InTrap(j.Target) && !j.sentByAPage() && j.mayBePunished()
	// People share addresses. One who is signed in, or is sending a form, is let be.
	refusable := (b != nil || trapped) && j.Reads() && j.Header["Cookie"] == nil && j.Header["Authorization"] == nil && !j.isProtected()
	if !trapped && !refusable {
		return
	}
	if j.Exempt() {
		j.Verdict = Exempt
		return
	}
	if trapped {
		j.Line.Text = "Disallow: " + j.Punishment.Trap
		b = j.offence(ban.ForTrap).impose()
	}
	if b != nil && refusable {
		j.Verdict, j.Ban = Banned, b
	}
}

// sentByAPage reports whether another origin, a subresource or a prefetch made a browser ask.
func (r *Request) sentByAPage() bool {
	header := r.Header
	isOtherThan := func(name string, values ...string) bool {
		return header[name] != nil && !slices.Contains(values, r.FirstHeader(name))
	}
	isForeign := func(name string) bool {
		from, err := url.Parse(r.FirstHeader(name))
		return header[name] != nil && (err != nil || origin.CanonicalHost(from.Host) != r.Host || from.Port() != (&url.URL{Host: r.Authority}).Port())
	}
	// Over plain HTTP a browser sends no Sec-Fetch-*, and a page can withhold Referer. Accept still tells a subresource.
	accept := r.FirstHeader("Accept")
	asksForMedia := func(kind string) bool { return strings.HasPrefix(accept, kind) }
	// HTTP libraries accept anything too, but name no language.
	asksForScript := accept == "*/*" && header["Accept-Language"] != nil && header["Sec-Fetch-Dest"] == nil

	return isOtherThan("Sec-Fetch-Site", "same-origin", "none") ||
		isOtherThan("Sec-Fetch-Dest", "document") || isOtherThan("Sec-Fetch-Mode", "navigate") ||
		isOtherThan("Sec-Purpose") || isOtherThan("Purpose") || isOtherThan("X-Purpose") || isOtherThan("X-Moz") ||
		isForeign("Referer") || isForeign("Origin") || asksForScript ||
		slices.ContainsFunc([]string{"image/", "video/", "audio/", "text/css"}, asksForMedia)
}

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

// ButtonTarget returns where the button on the ban page at target posts its token.
func ButtonTarget(target, token string) string {
	page, _, _ := cutToken(target)
	if page = localTarget(page); strings.Contains(page, "?") {
		return page + "&" + liftParameter + token
	}
	return page + "?" + liftParameter + token
}

// liftBan judges a press of the button.
func (j *judgement) liftBan(page, token string) {
	if b := j.Bans.Find(j.now, ban.Subject{Host: j.Host, Bot: ban.Browser, Network: origin.NetworkOf(j.ClientIP())}); b != nil {
		if !b.Accepts(j.now, j.ClientIP(), token) {
			j.Verdict, j.Ban = Banned, b
			return
		}
		j.Bans.Lift(j.now, b.Subject, false)
		j.Wait = j.Store.SpreadTime() // the redirect may lead to another server
	}
	if j.Redirect = localTarget(page); j.InTrap(page) {
		j.Redirect = "/"
	}
}
