package robots

import (
	"net/http"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"

	"github.com/caddyrobots/caddy-robots/internal/origin"
	"github.com/caddyrobots/caddy-robots/internal/policy"
	"github.com/caddyrobots/caddy-robots/internal/source"
	"github.com/caddyrobots/caddy-robots/robotstxt"
)

// visitVar is the request variable in which a second robots handler finds the first one's visit.
const visitVar = "robots.visit"

// visit is a request on its way through the handler.
type visit struct {
	handler  *Handler
	http     *http.Request
	vars     map[string]any
	request  policy.Request
	decision policy.Decision
	// address is the zero value until it is needed.
	address origin.Address
	// method is the client's, before any rewrite.
	method   string
	judged   time.Time
	tookTurn bool
	// own is set for the module's own request for the file.
	own bool
}

func replacer(r *http.Request) *caddy.Replacer {
	return r.Context().Value(caddy.ReplacerCtxKey).(*caddy.Replacer)
}

// visitFor returns the request's visit. A snippet imported twice, or into
// handle_errors, runs the handler again: that visit goes on from the first.
func visitFor(r *http.Request) (v *visit, again bool) {
	ctx := r.Context()
	vars := ctx.Value(caddyhttp.VarsCtxKey).(map[string]any)
	if v, again = vars[visitVar].(*visit); again {
		return v, true
	}
	// What the client sent, before any rewrite.
	original := ctx.Value(caddyhttp.OriginalRequestCtxKey).(http.Request)
	v = new(visit)
	v.vars, v.method, v.request.Target, v.own = vars, original.Method, original.RequestURI, isOwnRequest(ctx, original.RemoteAddr)
	vars[visitVar] = v
	replacer(r).Map(v.placeholder)
	return v, false
}

// isSettled reports whether a request that has met a handler needs no judging by the
// next: it is on its error page, or two monitors would count one offence twice.
func (v *visit) isSettled(next *Handler, r *http.Request) bool {
	return r.Context().Value(caddyhttp.ErrorCtxKey) != nil || next.monitors() && v.decision.Verdict.Refuses()
}

// meet starts a handler's judgement afresh, except that a request takes one real turn at most.
func (v *visit) meet(h *Handler, r *http.Request) {
	if v.decision.Clock != nil && !v.handler.monitors() {
		v.tookTurn = true
	}
	v.request.Paced = v.tookTurn || h.monitors() && (v.request.Paced || v.decision.Clock != nil)
	v.handler, v.http, v.decision = h, r, policy.Decision{}
	v.request.Client = h.recognizer.Identify(firstValue(r.Header, "User-Agent"))
	if v.request.Client.Name != "" {
		v.request.Client = v.request.Client.AdjustForAPIUse(v.method, firstValue(r.Header, "Authorization") != "")
	}
}

// firstValue is Header.Get for a name that is already canonical.
func firstValue(header http.Header, name string) string {
	if values := header[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

func (v *visit) host() string {
	if v.request.Host == "" {
		v.request.Host = origin.CanonicalHost(v.http.Host)
	}
	return v.request.Host
}

// heldFile never waits for the site.
func (v *visit) heldFile() *source.File {
	file, _ := v.handler.files.get(v.http, time.Now(), v.host(), source.Never)
	return file
}

// awaitFile also sets the time of the judgement: a load can take seconds.
func (v *visit) awaitFile(patience source.Patience) *source.File {
	v.judged = time.Now()
	file, atOnce := v.handler.files.get(v.http, v.judged, v.host(), patience)
	if !atOnce {
		v.judged = time.Now()
	}
	return file
}

// Exempt implements [policy.Circumstances].
func (v *visit) Exempt() bool {
	if len(v.handler.exempt) == 0 {
		return false
	}
	matched, err := v.handler.exempt.AnyMatchWithError(v.http)
	if err != nil {
		v.handler.logger.Warn("an exempt matcher failed; the request passes", zap.Error(err))
	}
	return matched || err != nil
}

// url is for clients that are not bound, and so may send a URL of any length.
func (v *visit) url() robotstxt.URL {
	return robotstxt.NewURL(v.request.Target[:min(len(v.request.Target), policy.MaxURL)])
}
