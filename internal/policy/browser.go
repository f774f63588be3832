package policy

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/caddyrobots/caddy-robots/internal/ban"
	"github.com/caddyrobots/caddy-robots/internal/challenge"
	"github.com/caddyrobots/caddy-robots/internal/origin"
)

// judgeBrowser applies what can stop a browser, in this order: the trap, a ban, the challenge.
func (j *judgement) judgeBrowser() {
	if j.Form != nil {
		j.judgeForm()
		return
	}
	b := j.findBan()
	trapped := j.InTrap(j.Target) && !j.sentByAPage()
	offLimits := j.isOffLimits()
	if b == nil && !trapped && !offLimits || j.isProtected() {
		return
	}
	if j.Exempt() {
		j.Verdict = Exempt
		return
	}
	pass := j.readPass()
	if trapped {
		b = cmp.Or(j.springTrap(&pass), b)
	}
	// People share addresses, so one who is signed in or is sending a form is let be. Without
	// the challenge any cookie shows that. With it, only a pass spares the load of a page.
	banned := b != nil && j.isAnonymousRead() && (j.Header["Cookie"] == nil || j.Challenge != nil && j.canShowPage())
	switch {
	case j.Admitted && !trapped:
	case banned && !pass.valid && !j.useTicket():
		j.showBan(b)
	case offLimits:
		j.challenge(pass)
	}
}

// springTrap voids the browser's pass and bans its address. It returns the ban, or nil if none can be earned there.
func (j *judgement) springTrap(pass *heldPass) *ban.Ban {
	if pass.valid {
		j.VoidPasses.Add(pass.Pass)
		pass.valid = false
	}
	if !j.mayBePunished() {
		return nil
	}
	j.Line.Text = "Disallow: " + j.Punishment.Trap
	o := j.offence(ban.ForTrap)
	if j.DryRun {
		return &o.draft
	}
	return o.impose()
}

func (j *judgement) showBan(b *ban.Ban) {
	j.Ban = b
	j.showPage(Banned, challenge.Banned)
}

// showPage refuses the request with the page that has the form.
func (j *judgement) showPage(verdict Verdict, flags challenge.Flags) {
	if j.Form == nil && j.lostItsPass() {
		flags |= challenge.Direct
	}
	j.Verdict, j.Action, j.Page = verdict, pageWithForm, flags
}

// lostItsPass reports whether a browser seems to be back from the form with neither pass nor ticket: it keeps no
// cookie, and has changed its address or reached another server. One more redirect could then loop for ever.
func (j *judgement) lostItsPass() bool {
	const longestReferer = 2 << 10 // browsers cut a longer one to its origin
	return !j.DryRun && !j.readPass().sent && (j.followsItself() || len(j.Target) > longestReferer && j.isOfThisSite("Referer") ||
		j.Budgets.HasTickets(j.now) && j.Budgets.UseTicket(j.now, j.redirectFromAnywhere(j.Target)))
}

// judgeForm judges a submission of that form.
func (j *judgement) judgeForm() {
	j.Redirect = j.pageAfterForm()
	if j.Monitor {
		j.StrayForm = true
		return
	}
	token, valid := j.Keys.ReadToken(j.now, j.Form.Token, j.Host)
	b, offLimits := j.findBan(), j.isOffLimits()
	// A challenge's token works from any address, as some people's changes with each request.
	if b != nil || token.Flags&challenge.Banned != 0 {
		valid = valid && j.Form.Pressed && token.IP.As16() == j.ClientIP().As16()
	}
	switch {
	case b != nil && !valid:
		j.Redirect = ""
		j.showBan(b)
	case valid && token.Flags&challenge.Banned != 0, b != nil:
		j.liftBans()
		j.admit(token, offLimits, Pressed)
	case j.Challenge == nil, !valid && !offLimits:
		j.StrayForm = true
	case valid && j.Form.Pressed:
		j.admit(token, offLimits, Pressed)
	case valid && j.hasPagesLeft(j.readPass()): // another tab has just got a pass
	case valid && token.Flags&challenge.Scripted != 0 && j.Budgets.Newcomers(j.Host, j.Challenge.Newcomers).Take(j.now):
		j.admit(token, offLimits, ByScript)
	default:
		j.Redirect, j.Outcome = "", Shown
		j.showPage(Challenged, token.Flags&challenge.Direct)
	}
}

// liftBans lifts the bans that hold the browsers at the client's address. The rest of a banned range stays banned.
func (j *judgement) liftBans() {
	subject := ban.Subject{Bot: ban.Browser, Network: origin.NetworkOf(j.ClientIP())}
	for _, subject.Host = range [...]string{ban.Any, j.Host} {
		j.Bans.Lift(j.now, subject, false)
	}
	if b := j.Bans.Find(j.now, subject); b != nil {
		j.Bans.Excuse(j.now, subject, b.Until)
	}
}

// admit gives a pass, and sees that the browser gets its page even if it keeps no cookie.
func (j *judgement) admit(token challenge.Token, offLimits bool, outcome Outcome) {
	if j.Cookie = j.Keys.NewPass(j.now, j.Host, j.passLife()); offLimits {
		j.Outcome = outcome
	}
	switch {
	case j.InTrap(j.Target):
	case token.Flags&challenge.Direct != 0:
		j.Redirect, j.Admit = "", true
	case offLimits:
		j.Budgets.GiveTicket(j.now, j.redirectTo(j.Redirect))
		j.Budgets.GiveTicket(j.now, j.redirectFromAnywhere(j.Redirect))
	}
}

// pageAfterForm returns the form's own URL, spelled so that no browser takes it for another host's. From the trap it leads home.
func (j *judgement) pageAfterForm() string {
	target := j.Target
	if u, err := url.ParseRequestURI(target); err == nil && u.IsAbs() {
		target = u.RequestURI()
	}
	switch {
	case j.InTrap(j.Target) || !strings.HasPrefix(target, "/"):
		return "/"
	case strings.HasPrefix(target, "//") || strings.HasPrefix(target, `/\`):
		return "/." + target // a browser drops the dot
	}
	return target
}

// redirectFromAnywhere names a ticket that admits nobody, and only tells lostItsPass of a new address.
func (j *judgement) redirectFromAnywhere(target string) challenge.Redirect {
	// Browsers differ in how many slashes of a "/.//" they keep.
	return challenge.Redirect{Host: j.Host, Target: strings.TrimLeft(target, "/."), Agent: j.FirstHeader("User-Agent")}
}

func (j *judgement) redirectTo(target string) challenge.Redirect {
	redirect := j.redirectFromAnywhere(target)
	redirect.Network = origin.NetworkOf(j.ClientIP())
	return redirect
}

// useTicket reports whether the request follows the form's redirect.
func (j *judgement) useTicket() bool {
	if !j.Admit && !j.DryRun && j.Budgets.HasTickets(j.now) && j.Budgets.UseTicket(j.now, j.redirectTo(j.Target)) {
		j.Admit = true
		j.Budgets.UseTicket(j.now, j.redirectFromAnywhere(j.Target))
	}
	return j.Admit
}
