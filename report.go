package robots

import (
	"net/http"
	"slices"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrobots/caddy-robots/internal/ban"
	"github.com/caddyrobots/caddy-robots/internal/origin"
	"github.com/caddyrobots/caddy-robots/internal/report"
	"github.com/caddyrobots/caddy-robots/internal/stats"
)

func init() {
	caddy.RegisterModule(Report{})
}

// Report serves the read-only report on the bots of the request's host. It
// shows the addresses of banned clients, so put authentication before it.
type Report struct {
	state *state
}

// CaddyModule returns the Caddy module information.
func (Report) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{
		ID:  "http.handlers.robots_report",
		New: func() caddy.Module { return new(Report) },
	}
}

// Provision sets up the handler.
func (h *Report) Provision(ctx caddy.Context) error {
	app, err := loadApp(ctx)
	if err == nil {
		h.state = app.state
	}
	return err
}

// ServeHTTP answers with the report.
func (h *Report) ServeHTTP(w http.ResponseWriter, r *http.Request, _ caddyhttp.Handler) error {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		return caddyhttp.Error(http.StatusMethodNotAllowed, nil)
	}
	writeReport(beneathSiteHeaders(w), reportOf(h.state, origin.CanonicalHost(r.Host)))
	return nil
}

func reportOf(s *state, host string) report.Report {
	return newReport(s, host, func(b *ban.Ban) bool { return b.Host == host || b.Host == ban.Any }, s.stats.SnapshotOf(host))
}

func reportOfAll(s *state) report.Report {
	return newReport(s, "All sites", func(*ban.Ban) bool { return true }, s.stats.Snapshot())
}

func newReport(s *state, title string, applies func(*ban.Ban) bool, snapshot stats.Snapshot) report.Report {
	now := time.Now()
	bans := slices.DeleteFunc(s.enforced.Bans.InForce(now), func(b *ban.Ban) bool { return !applies(b) })
	ban.SortNewestFirst(bans)
	return report.Report{Title: title, From: s.since, To: now, Snapshot: snapshot, Bans: bans}
}

func writeReport(w http.ResponseWriter, r report.Report) {
	header := w.Header()
	header.Set("Content-Type", "text/html; charset=utf-8")
	header.Set("Content-Security-Policy", report.Policy+"; frame-ancestors 'none'")
	header.Set("X-Content-Type-Options", "nosniff")
	header["Cache-Control"] = noStore
	_ = r.Write(w) // the client has gone
}

// Interface guards
var (
	_ caddy.Provisioner           = (*Report)(nil)
	_ caddyhttp.MiddlewareHandler = (*Report)(nil)
)
