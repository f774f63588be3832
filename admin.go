package robots

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddyrobots/caddy-robots/internal/ban"
	"github.com/caddyrobots/caddy-robots/internal/cli"
	"github.com/caddyrobots/caddy-robots/internal/policy"
	"github.com/caddyrobots/caddy-robots/internal/report"
	"github.com/caddyrobots/caddy-robots/internal/stats"
)

func init() {
	caddy.RegisterModule(adminAPI{})
}

// adminAPI provides the routes under /robots/ of Caddy's admin endpoint.
type adminAPI struct{}

// CaddyModule returns the Caddy module information.
func (adminAPI) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{
		ID:  "admin.api.robots",
		New: func() caddy.Module { return new(adminAPI) },
	}
}

// Routes implements [caddy.AdminRouter].
func (adminAPI) Routes() []caddy.AdminRoute {
	return []caddy.AdminRoute{
		adminRoute("/robots/stats", serveStats, http.MethodGet),
		adminRoute("/robots/report", serveReport, http.MethodGet),
		adminRoute("/robots/why", serveWhy, http.MethodGet),
		adminRoute("/robots/check", serveCheck, http.MethodGet),
		adminRoute("/robots/bans", serveBans, http.MethodGet, http.MethodPost, http.MethodDelete),
	}
}

// adminRoute finds the state for each request, as admin modules are made before apps. An error from serve is the caller's fault.
func adminRoute(pattern string, serve func(*state, http.ResponseWriter, *http.Request) error, methods ...string) caddy.AdminRoute {
	return caddy.AdminRoute{Pattern: pattern, Handler: caddy.AdminHandlerFunc(func(w http.ResponseWriter, r *http.Request) error {
		if err := oneOf("method", r.Method, methods...); err != nil {
			return caddy.APIError{HTTPStatus: http.StatusMethodNotAllowed, Err: err}
		}
		app, err := caddy.ActiveContext().AppIfConfigured(appName)
		if err != nil {
			return caddy.APIError{HTTPStatus: http.StatusNotFound, Err: errors.New("the running configuration does not use robots")}
		}
		if err := serve(app.(*App).state, w, r); err != nil {
			return caddy.APIError{HTTPStatus: http.StatusBadRequest, Err: err}
		}
		return nil
	})}
}

func writeJSON[T any](w http.ResponseWriter, value T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // the caller has gone
}

// readQuery refuses other parameters than those named: a misspelt one would widen an unban.
func readQuery(r *http.Request, names ...string) (url.Values, error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	for name := range query {
		if !slices.Contains(names, name) {
			return nil, oneOf("parameter", name, names...)
		}
	}
	return query, err
}

// askedReport returns the report that the query asks for, with these parameters besides host and since.
func askedReport(s *state, r *http.Request, names ...string) (report.Report, error) {
	query, err := readQuery(r, append(names, "host", "since")...)
	if err != nil {
		return report.Report{}, err
	}
	view := report.ParseView(query)
	view.AllHosts = true
	return s.report(view)
}

func serveWhy(s *state, w http.ResponseWriter, r *http.Request) error {
	asked, err := askedReport(s, r, "bot", "address")
	if err == nil && asked.Why == nil {
		return errors.New("expected a bot, an address or both")
	}
	if err == nil {
		writeJSON(w, asked.Why)
	}
	return err
}

func serveCheck(s *state, w http.ResponseWriter, r *http.Request) error {
	query, err := readQuery(r, "url", "agent", "ip", "host")
	if err != nil {
		return err
	}
	result, err := s.checkLive(r.Context(), query)
	if err == nil {
		writeJSON(w, result)
	}
	return err
}

func serveStats(s *state, w http.ResponseWriter, r *http.Request) error {
	asked, err := askedReport(s, r)
	if err == nil {
		writeJSON(w, stats.Status{Since: asked.From.UTC().Truncate(time.Second), Snapshot: asked.Snapshot, ActiveBans: len(asked.Bans), HeldRequests: s.heldRequests(), Grace: asked.Grace})
	}
	return err
}

func serveReport(s *state, w http.ResponseWriter, r *http.Request) error {
	asked, err := askedReport(s, r, "bot", "address", "page")
	if err == nil {
		writeReport(w, asked)
	}
	return err
}

// serveBans answers with the bans that it lists, imposes or lifts.
func serveBans(s *state, w http.ResponseWriter, r *http.Request) error {
	names := []string{"host", "bot", "address"}
	if r.Method == http.MethodGet {
		names = append(names, "since")
	}
	query, err := readQuery(r, names...)
	var from time.Time
	if since := query.Get("since"); since != "" && err == nil {
		from, err = periodStart(time.Now(), since)
	}
	if err != nil {
		return err
	}
	var bans []*ban.Ban
	switch selector := (policy.Selector{Host: query.Get("host"), Bot: query.Get("bot"), Address: query.Get("address")}); r.Method {
	case http.MethodGet:
		bans, err = s.manual().Select(time.Now(), selector)
		bans = s.inForce(slices.DeleteFunc(bans, func(b *ban.Ban) bool { return b.Since.Before(from) }))
	case http.MethodDelete:
		bans, err = s.manual().Unban(time.Now(), selector)
	default:
		bans, err = banByHand(s, w, r, selector)
	}
	if err != nil {
		return err
	}
	if r.Method != http.MethodGet {
		if err := s.disk.Flush(); err != nil {
			w.Header().Add(cli.WarningHeader, "the change holds in memory, but is not on disk: "+err.Error())
		}
	}
	if r.Method == http.MethodPost && len(s.inForce(bans)) == 0 {
		w.Header().Add(cli.WarningHeader, "the ban is kept, but holds nobody and is not listed while no site at its host enforces robots")
	}
	writeJSON(w, ban.Entries(bans))
	return nil
}

// banOrder is the owner's order to ban.
type banOrder struct {
	policy.Selector
	For      string `json:"for"`
	Everyone bool   `json:"everyone"`
}

const maxOrderBytes = 4 << 10

func (o banOrder) impose(s *state) ([]*ban.Ban, error) {
	var length caddy.Duration
	if err := parseDuration("duration", cmp.Or(o.For, "24h"), &length); err != nil {
		return nil, err
	}
	return s.manual().Ban(time.Now(), o.Selector, time.Duration(length), o.Everyone)
}

func banByHand(s *state, w http.ResponseWriter, r *http.Request, selector policy.Selector) ([]*ban.Ban, error) {
	order := banOrder{Selector: selector}
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxOrderBytes))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&order); err != nil {
		return nil, fmt.Errorf(`%w: expected JSON such as {"bot": "GPTBot", "address": "192.0.2.1", "for": "24h"}`, err)
	}
	return order.impose(s)
}

// Interface guard
var _ caddy.AdminRouter = (*adminAPI)(nil)
