package robots

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyevents"
	"go.uber.org/zap"

	"github.com/caddyrobots/caddy-robots/internal/grace"
	"github.com/caddyrobots/caddy-robots/internal/policy"
	"github.com/caddyrobots/caddy-robots/internal/store"
)

func init() {
	caddy.RegisterModule(App{})
}

const appName = "robots"

// App holds what all robots handlers share. It needs no configuration.
//
// It emits the events `robots_banned` and `robots_unbanned`.
type App struct {
	// The most clocks, strikes and bans, each, that are kept in memory. Past
	// it the least recently used is dropped. Default: 250000.
	MaxEntries int `json:"max_entries,omitempty"`

	// Where clocks, strikes and bans are shared with other servers. Default: nowhere.
	// The namespace is no extension point: `redis` is its only module, and no other package can add one.
	StoreRaw json.RawMessage `json:"store,omitempty" caddy:"namespace=robots.stores inline_key=module"`

	// number is higher for each configuration.
	number uint32
	sites  *sites
	// managers are the reports that have buttons.
	managers []*Report
	store    sharedStore
	ctx      caddy.Context
	state    *state
	events   *caddyevents.App
	logger   *zap.Logger
	advice   *zap.Logger
}

// CaddyModule returns the Caddy module information.
func (App) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{
		ID:  appName,
		New: func() caddy.Module { return new(App) },
	}
}

func loadApp(ctx caddy.Context) (*App, error) {
	app, err := ctx.App(appName)
	if err != nil {
		return nil, err
	}
	return app.(*App), nil
}

// Provision joins the state of the running configuration, or makes it.
func (a *App) Provision(ctx caddy.Context) error {
	a.ctx, a.logger, a.advice = ctx, sampledLogger(ctx.Logger(), time.Minute, 60), sampledLogger(ctx.Logger(), 10*time.Minute, 1)
	a.sites = new(sites)
	if a.MaxEntries < 0 {
		return fmt.Errorf("bad max_entries %d: expected a number above zero", a.MaxEntries)
	}
	a.MaxEntries = cmp.Or(a.MaxEntries, store.DefaultMaxEntries)

	events, err := ctx.App("events")
	if err != nil {
		return fmt.Errorf("loading the events app: %w", err)
	}
	a.events = events.(*caddyevents.App)

	value, _, err := shared.LoadOrNew(appName, func() (caddy.Destructor, error) { return newState(a), nil })
	if err != nil {
		return err
	}
	a.state = value.(*state)
	a.number = a.state.configurations.Add(1)
	if a.StoreRaw != nil {
		if a.store, err = a.loadStore(ctx); err != nil {
			return fmt.Errorf("store: %w", err)
		}
	}
	return ctx.GetMetricsRegistry().Register(metrics{a.state})
}

func (a *App) loadStore(ctx caddy.Context) (sharedStore, error) {
	module, err := ctx.LoadModule(a, "StoreRaw")
	if err != nil {
		return nil, err
	}
	if opener, ok := module.(storeModule); ok {
		return opener.open(a.state)
	}
	return nil, fmt.Errorf("%T is no store", module)
}

// register adds a handler to the configuration's, and returns what the history of rules must know of it.
func (a *App) register(h *Handler) grace.Handler {
	a.sites.add(h)
	id := grace.Handler{Configuration: a.number, Number: uint32(len(a.sites.handlers))}
	if h.engine.Punishment.IsOn() {
		id.Grace = h.engine.Punishment.Grace
	}
	if h.files.initial != nil {
		id.Initial = h.files.initial.Summary
	}
	return id
}

// records returns what a handler judges by. What is only monitored is never shared.
func (a *App) records(monitored bool) policy.Records {
	if monitored {
		return a.state.monitored
	}
	records := a.state.enforced
	if a.store != nil {
		records.Store = a.store
	}
	return records
}

// Start applies the configuration to the state. Caddy does not call it to validate.
func (a *App) Start() error {
	if len(a.sites.handlers) == 0 {
		a.logger.Warn("no site has the directive robots, so nothing is enforced; the global option only holds settings for it")
	}
	if a.sites.finding.Do(a.sites.findHosts); a.sites.halfExempt {
		a.logger.Warn("a site has robots twice, and the exempt of one does not hold in the other; write it in both, or pass it to the snippet's {block}")
	}
	a.state.start(a)
	for _, report := range a.managers {
		report.warnIfUnguarded()
	}
	for _, h := range a.sites.handlers {
		for _, list := range h.files.Lists {
			list.Start()
		}
	}
	if a.store != nil {
		a.store.Start()
	}
	return nil
}

// Stop implements [caddy.App].
func (*App) Stop() error { return nil }

// Cleanup leaves the state.
func (a *App) Cleanup() error {
	if a.state == nil {
		return nil
	}
	a.state.leave(a)
	_, err := shared.Delete(appName)
	return err
}

// Interface guards
var (
	_ caddy.App          = (*App)(nil)
	_ caddy.Provisioner  = (*App)(nil)
	_ caddy.CleanerUpper = (*App)(nil)
)
