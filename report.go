package robots

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"

	"github.com/caddyrobots/caddy-robots/internal/ban"
	"github.com/caddyrobots/caddy-robots/internal/origin"
	"github.com/caddyrobots/caddy-robots/internal/policy"
	"github.com/caddyrobots/caddy-robots/internal/report"
)

func init() {
	caddy.RegisterModule(Report{})
}

// Report serves the report on the bots of the request's host. It shows the
// addresses of refused clients, so put authentication before it.
type Report struct {
	// Show every host of this server, and not only the request's.
	AllHosts bool `json:"all_hosts,omitempty"`

	// Add buttons that ban and unban. Default: the report is read-only.
	Manage bool `json:"manage,omitempty"`

	app    *App
	server *caddyhttp.Server
}

// CaddyModule returns the Caddy module information.
func (Report) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{
		ID:  "http.handlers.robots_report",
		New: func() caddy.Module { return new(Report) },
	}
}

// Provision sets up the handler.
func (h *Report) Provision(ctx caddy.Context) (err error) {
	if h.app, err = loadApp(ctx); err != nil {
		return err
	}
	if h.server, _ = ctx.Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server); h.server != nil && h.Manage {
		h.app.managers = append(h.app.managers, h)
	}
	return nil
}

const unguarded = "robots_report has manage, and no authentication in front, so whoever reaches it can ban and unban; put basic_auth or forward_auth before it"

// warnIfUnguarded must wait until the server is provisioned.
func (h *Report) warnIfUnguarded() {
	authenticates := func(other caddyhttp.MiddlewareHandler) bool {
		return isForwardAuth(other) || caddy.GetModuleID(other) == "http.handlers.authentication"
	}
	if before, _ := handlersBefore(h, h.server.Routes, nil); !slices.ContainsFunc(before, authenticates) {
		h.app.logger.Warn(unguarded)
	}
}

// isGuarded reports whether a request may have been authenticated. forward_auth leaves no trace on it.
func (h *Report) isGuarded(r *http.Request) bool {
	user, _ := replacer(r).GetString("http.auth.user.id")
	before, _ := handlersBefore(h, r.Context().Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server).Routes, r)
	return user != "" || slices.ContainsFunc(before, isForwardAuth)
}

// ServeHTTP answers with the report, or does what one of its buttons says.
func (h *Report) ServeHTTP(w http.ResponseWriter, r *http.Request, _ caddyhttp.Handler) error {
	if v, found := caddyhttp.GetVar(r.Context(), visitVar).(*visit); found {
		v.viewsReport = true
	}
	sent := r.Context().Value(caddyhttp.OriginalRequestCtxKey).(http.Request) // a rewrite may drop the query
	view := report.ParseView(sent.URL.Query())
	if view.AllHosts, view.Manage = h.AllHosts, h.Manage; !h.AllHosts {
		view.Host = origin.CanonicalHost(r.Host)
	}
	open := h.Manage && !h.isGuarded(r)
	if open {
		h.app.advice.Warn(unguarded, zap.String("host", origin.CanonicalHost(r.Host)))
	}
	var err error
	switch {
	case r.Method == http.MethodGet || r.Method == http.MethodHead:
		var page report.Report
		if page, err = h.app.state.report(view); err == nil {
			if open {
				page.Warnings = append(page.Warnings, unguarded+".")
			}
			writeReport(w, page)
		}
	case r.Method != http.MethodPost || !h.Manage:
		w.Header().Set("Allow", map[bool]string{false: "GET, HEAD", true: "GET, HEAD, POST"}[h.Manage])
		return caddyhttp.Error(http.StatusMethodNotAllowed, nil)
	case new(http.CrossOriginProtection).Check(r) != nil:
		return caddyhttp.Error(http.StatusForbidden, errors.New("the form came from another origin"))
	default:
		r.Body = http.MaxBytesReader(w, r.Body, maxOrderBytes)
		if err = r.ParseForm(); err == nil {
			err = h.press(r.PostForm, view)
		}
		if err == nil {
			w.Header().Set("Location", view.Link())
			w.WriteHeader(http.StatusSeeOther)
		}
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
	}
	return nil
}

// press bans or unbans, as a button's form says.
func (h *Report) press(form url.Values, view report.View) (err error) {
	s := h.app.state
	order := banOrder{policy.Selector{Host: cmp.Or(form.Get("host"), view.Host), Bot: form.Get("bot"), Address: form.Get("address")}, form.Get("for"), form.Has("everyone")}
	switch {
	case !h.AllHosts && (order.Host != view.Host || view.Host == "" || view.Host == ban.Any):
		return errors.New("this report manages only its own host")
	case form.Get("do") == "unban":
		err = s.manual().LiftOne(time.Now(), order.Selector)
	case form.Get("do") == "ban":
		_, err = order.impose(s)
	default:
		return oneOf("action", form.Get("do"), "ban", "unban")
	}
	_ = s.disk.Flush() // a fault is logged, and the change holds in memory
	return err
}

func writeReport(w http.ResponseWriter, r report.Report) {
	header := w.Header()
	header.Set("Content-Type", "text/html; charset=utf-8")
	header.Set("Content-Security-Policy", report.Policy+"; frame-ancestors 'none'")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin") // with no-referrer, a form would not say its origin
	forbidCaching(w, "Content-Security-Policy", "Referrer-Policy")
	_ = r.Write(w) // the client has gone
}

// Interface guards
var (
	_ caddy.Provisioner           = (*Report)(nil)
	_ caddyhttp.MiddlewareHandler = (*Report)(nil)
)
