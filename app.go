package robots

import (
	"cmp"
	"fmt"
	"sync/atomic"

	"github.com/caddyserver/caddy/v2"
	"go.uber.org/zap"

	"github.com/caddyrobots/caddy-robots/internal/source"
	"github.com/caddyrobots/caddy-robots/internal/store"
)

func init() {
	caddy.RegisterModule(App{})
}

const appName = "robots"

// App holds what all robots handlers share. It needs no configuration.
type App struct {
	// The most clocks that are kept in memory. Past it the least recently
	// used is dropped. Default: 250000.
	MaxEntries int `json:"max_entries,omitempty"`

	state  *state
	logger *zap.Logger
	advice *zap.Logger
}

// state is what outlives a reload.
type state struct {
	// What is only monitored must not cost an enforced client anything.
	enforced, monitored *store.Memory
	fetches             source.Limits
	held                slots
}

// states has one value, for as long as any configuration uses it.
var states = caddy.NewUsagePool()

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
	a.logger, a.advice = quietInFloods(ctx.Logger()), nowAndThen(ctx.Logger())
	if a.MaxEntries < 0 {
		return fmt.Errorf("bad max_entries %d: expected a number above zero", a.MaxEntries)
	}
	a.MaxEntries = cmp.Or(a.MaxEntries, store.DefaultMaxEntries)
	shared, _ := states.LoadOrStore(appName, &state{
		enforced:  store.NewMemory(a.MaxEntries),
		monitored: store.NewMemory(a.MaxEntries),
	})
	a.state = shared.(*state)
	return nil
}

// Start applies the configuration to the state. Until then it may yet be rejected.
func (a *App) Start() error {
	a.state.enforced.Resize(a.MaxEntries)
	a.state.monitored.Resize(a.MaxEntries)
	return nil
}

// Stop implements [caddy.App].
func (*App) Stop() error { return nil }

// Cleanup leaves the state.
func (a *App) Cleanup() error {
	if a.state == nil {
		return nil
	}
	_, err := states.Delete(appName)
	return err
}

// slots counts the requests that are being held, over all sites.
type slots struct{ taken atomic.Int32 }

const maxSlots = 1000

func (s *slots) take() bool {
	if s.taken.Add(1) > maxSlots {
		s.release()
		return false
	}
	return true
}

func (s *slots) release() { s.taken.Add(-1) }

// Interface guards
var (
	_ caddy.App          = (*App)(nil)
	_ caddy.Provisioner  = (*App)(nil)
	_ caddy.CleanerUpper = (*App)(nil)
)
