package robots

import (
	"cmp"
	"fmt"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyevents"
	"go.uber.org/zap"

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

	ctx    caddy.Context
	state  *state
	events *caddyevents.App
	logger *zap.Logger
	advice *zap.Logger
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
	a.ctx, a.logger, a.advice = ctx, quietInFloods(ctx.Logger()), nowAndThen(ctx.Logger())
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
	return ctx.GetMetricsRegistry().Register(metrics{a.state})
}

// Start applies the configuration to the state. Caddy does not call it to validate.
func (a *App) Start() error {
	a.state.start(a)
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
