package robots

import (
	"net/http"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrobots/caddy-robots/internal/agent"
	"github.com/caddyrobots/caddy-robots/internal/ban"
	"github.com/caddyrobots/caddy-robots/internal/challenge"
	"github.com/caddyrobots/caddy-robots/internal/origin"
	"github.com/caddyrobots/caddy-robots/internal/policy"
	"github.com/caddyrobots/caddy-robots/internal/source"
)

// ServeHTTP judges a request, and then answers it or hands it on.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	v, first := visitOf(r)
	if v.skips(h, r) {
		return next.ServeHTTP(w, r)
	}
	h.identify(v, r)
	if v.Target == "" {
		return next.ServeHTTP(w, r) // made inside Caddy, as by a template's httpInclude
	}
	if first && !v.isSubrequest {
		defer record(v)
	}
	if policy.AsksForFile(v.Target) {
		return h.serveFile(w, v, next)
	}
	if !v.isSubrequest && h.engine.MayRefuse(&v.Request) {
		file := h.load(v)
		h.decide(v, file)
	}
	return h.respond(w, v, next)
}

// identify starts this handler's judgement, by reading who asks.
func (h *Handler) identify(v *visit, r *http.Request) {
	// A request takes one turn at most, however many handlers it meets. A monitored turn is no real one.
	if v.decision.Clock != nil {
		v.tookTurn, v.tookRealTurn = true, v.tookRealTurn || !v.handler.engine.Monitor
	}
	v.Paced = v.tookRealTurn || v.tookTurn && h.engine.Monitor

	v.Admitted = v.Admitted || v.decision.Admit && !v.handler.engine.Monitor

	v.handler, v.http, v.Header, v.decision, v.time = h, r, r.Header, policy.Decision{}, time.Time{}
	v.Offenders = offenders{h}
	if v.Client = h.catalogue.Identify(v.FirstHeader("User-Agent")); v.Client.Name != "" {
		v.Client = v.Client.AdjustForAPIUse(v.Method, v.FirstHeader("Authorization") != "")
	}
	// Also with no challenge: a form that is sent after the option is removed must still lead to its page.
	if v.Method == http.MethodPost && v.Client.Class == agent.Browser && v.Form == nil {
		v.Form = challenge.ReadForm(r)
	}
}

type offenders struct{ *Handler }

// StillBound implements [policy.Offenders].
func (h offenders) StillBound(host string, b *ban.Ban) bool {
	file, known := h.files.held(host)
	return h.engine.BindsOffender(b, h.catalogue, file.Compiled(), known)
}

// load returns the file to judge by: nil if the site has none, or if none could matter to the client.
func (h *Handler) load(v *visit) *source.File {
	switch {
	case !h.engine.NeedsFile(v.Client):
		return nil
	case h.engine.Monitor, v.Client.Name == "" && !h.engine.ReadsStar(v.Client):
		return h.files.get(v, forPerson)
	case h.engine.ReadsStar(v.Client):
		return h.files.get(v, forBoundBot)
	}
	return h.files.get(v, forNamedBot)
}

// decide asks the engine for its verdict.
func (h *Handler) decide(v *visit, file *source.File) {
	if v.Changes = nil; file != nil {
		if v.Origins = &file.Origins; v.Client.Class != agent.Browser {
			h.observeRules(v, file.Summary)
		}
	}
	v.decision = h.engine.Decide(v.now(), file.Compiled(), &v.Request, v)
	if v.decision.Verdict.Refuses() && v.address == (origin.Address{}) {
		v.checkForwarding() // for its warning, even if no ban depends on the address yet
	}
}

// respond refuses the request, or holds it until its turn and hands it on.
func (h *Handler) respond(w http.ResponseWriter, v *visit, next caddyhttp.Handler) error {
	switch d := &v.decision; {
	case d.StrayForm && h.sites.challengeAfter(h, v.Host): // it is that handler's
	case d.Redirect != "":
		return redirect(w, v)
	case d.Cookie != nil:
		turnIntoGet(w, v)
	case h.engine.Monitor:
	case d.Verdict.Refuses(), d.Wait > 0 && !h.hold(v):
		return h.refuse(w, v)
	}
	if h.XRobotsTag && !v.isSubrequest {
		h.addRobotsTag(w.Header(), v)
	}
	if v.decision.AwaitsAnswer() {
		decision := v.decision // a later handler replaces the visit's
		header := w.Header()
		w = watchStatus(w, func(status int) { h.engine.Answered(time.Now(), &decision, status, header.Get("Content-Type")) })
	}
	return next.ServeHTTP(w, v.http)
}
