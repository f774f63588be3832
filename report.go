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
	writeReport(w, newReport(h.state, origin.CanonicalHost(r.Host), false))
	return nil
}

// newReport returns the report of a host or, with all, of every host.
func newReport(s *state, host string, all bool) report.Report {
	const mostPeriods = 100
	now, title, snapshot := time.Now(), host, s.stats.SnapshotOf(host)
	if all {
		title, snapshot = "All sites", s.stats.Snapshot()
	}
	applies := func(other string) bool { return all || other == host || other == ban.Any }
	bans := s.inForce(slices.DeleteFunc(s.enforced.Bans.InForce(now), func(b *ban.Ban) bool { return !applies(b.Host) }))
	ban.SortNewestFirst(bans)
	return report.Report{Title: title, From: s.since, To: now, Snapshot: snapshot, Bans: bans, Grace: s.rules.Running(now, applies, mostPeriods)}
}

func writeReport(w http.ResponseWriter, r report.Report) {
	header := w.Header()
	header.Set("Content-Type", "text/html; charset=utf-8")
	header.Set("Content-Security-Policy", report.Policy+"; frame-ancestors 'none'")
	header.Set("X-Content-Type-Options", "nosniff")
	forbidCaching(w)
	_ = r.Write(w) // the client has gone
}

// Interface guards
var (
	_ caddy.Provisioner           = (*Report)(nil)
	_ caddyhttp.MiddlewareHandler = (*Report)(nil)
)
