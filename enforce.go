package robots

import (
	"bytes"
	"net/http"
	"slices"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrobots/caddy-robots/internal/agent"
	"github.com/caddyrobots/caddy-robots/internal/policy"
	"github.com/caddyrobots/caddy-robots/internal/source"
	"github.com/caddyrobots/caddy-robots/robotstxt"
)

// ServeHTTP judges a request, and then answers it or hands it on.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	v, again := visitFor(r)
	if again && v.isSettled(h, r) {
		return next.ServeHTTP(w, r)
	}
	v.meet(h, r)

	target := v.request.Target
	if target == "" {
		return next.ServeHTTP(w, r) // made inside Caddy, as by a template's httpInclude
	}
	if !again && !v.own {
		defer v.record()
	}
	switch {
	case policy.AsksForFile(target):
		return v.serveFile(w, next)
	case v.own:
		return next.ServeHTTP(w, r)
	}

	if v.method == http.MethodPost && v.request.Client.Class == agent.Browser && !h.monitors() && h.engine.Bans.Len() > 0 {
		if page, token, pressed := cutToken(target); pressed {
			return v.liftBan(w, page, token)
		}
	}
	if h.engine.MayRefuse(&v.request) {
		v.judge()
	}
	switch {
	case h.monitors():
	case v.decision.Verdict.Refuses():
		return v.refuse(w)
	case v.decision.Wait > 0 && !v.awaitTurn():
		return v.refuse(w)
	}
	if h.XRobotsTag {
		v.addRobotsTag(w.Header())
	}
	if clock := v.decision.Clock; clock != nil {
		w = watchForRedirect(w, func() { h.engine.Store.GiveBack(*clock) })
	}
	return next.ServeHTTP(w, r)
}

func (v *visit) judge() {
	var file *source.File
	if v.handler.engine.MayBind(v.request.Client) {
		file = v.awaitFile(source.ForFirstLoad)
	} else {
		v.judged = time.Now()
	}
	v.decide(file)
	if v.decision.Verdict.Refuses() {
		v.adviseOnProxies()
	}
}

func (v *visit) decide(file *source.File) {
	h, host, now := v.handler, v.host(), v.judged
	var rules *robotstxt.File
	if file != nil {
		rules = file.Rules
		// Also with no ban or trap: a reload that adds one may change the rules too.
		v.request.RulesChanged = h.state.history.Observe(now, host, h.files.id, h.files.initial, file.Fingerprint)
	}
	v.request.Identity = v.verifyClaim(now)
	v.decision = h.engine.Decide(now, rules, &v.request, v)
}

func (v *visit) addRobotsTag(header http.Header) {
	if file := v.heldFile(); file != nil {
		for _, value := range file.Tags.For(v.url()) {
			if !slices.Contains(header["X-Robots-Tag"], value) {
				header.Add("X-Robots-Tag", value)
			}
		}
	}
}

func (v *visit) serveFile(w http.ResponseWriter, next caddyhttp.Handler) error {
	h, r := v.handler, v.http
	if v.method != http.MethodGet && v.method != http.MethodHead || h.files.fromSite() && v.own {
		return next.ServeHTTP(w, r)
	}
	file := v.awaitFile(source.ForRefresh)
	if file == nil {
		h.state.history.ObserveNone(v.host(), h.files.id)
		return next.ServeHTTP(w, r)
	}
	v.decide(file)

	header := w.Header()
	header.Set("Content-Type", "text/plain; charset=utf-8")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "max-age=300")
	header.Set("Etag", file.ETag)
	http.ServeContent(beneathSiteHeaders(w), r, "", time.Time{}, bytes.NewReader(file.Body))
	return nil
}
