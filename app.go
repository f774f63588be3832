package robots

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig"
	"github.com/caddyserver/caddy/v2/modules/caddyevents"
	"go.uber.org/zap"

	"github.com/caddyrobots/caddy-robots/internal/agent"
	"github.com/caddyrobots/caddy-robots/internal/ban"
	"github.com/caddyrobots/caddy-robots/internal/policy"
	"github.com/caddyrobots/caddy-robots/internal/source"
	"github.com/caddyrobots/caddy-robots/internal/stats"
	"github.com/caddyrobots/caddy-robots/internal/store"
	"github.com/caddyrobots/caddy-robots/internal/verify"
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
	StoreRaw json.RawMessage `json:"store,omitempty" caddy:"namespace=robots.stores inline_key=module"`

	lastHandler policy.HandlerID
	store       sharedStore
	ctx         caddy.Context
	state       *state
	events      *caddyevents.App
	logger      *zap.Logger
	advice      *zap.Logger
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
	a.lastHandler.Configuration = a.state.configurations.Add(1)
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

func (a *App) newHandlerID() policy.HandlerID {
	a.lastHandler.Number++
	return a.lastHandler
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
	a.state.start(a)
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

// shared holds what outlives a reload, for as long as any configuration uses it.
var shared = caddy.NewUsagePool()

// state is all that the process remembers.
type state struct {
	// app is that of the running configuration, whose log and events are used.
	app atomic.Pointer[App]
	// started has two apps during a reload, until the old one ends or the new one is rejected.
	started        []*App
	configurations atomic.Uint32
	mu             sync.Mutex

	// What is only monitored must not cost an enforced client anything.
	enforced, monitored policy.Records
	history             *policy.History
	journal             *ban.Journal
	fetches             source.Limits
	held, tarpits       slots
	stopWatchers        []func()

	catalogue                   *agent.Catalogue
	since                       time.Time
	stats                       *stats.Collector
	totals                      stats.Totals
	loadFailures, storeFailures atomic.Int64
}

// newState reads the bans on disk, and writes nothing until start.
func newState(app *App) *state {
	s := &state{
		enforced:  policy.NewRecords(app.MaxEntries),
		monitored: policy.NewRecords(app.MaxEntries),
		catalogue: agent.NewCatalogue(),
		history:   policy.NewHistory(),
		since:     time.Now(),
		stats:     stats.New(),
	}
	s.app.Store(app)
	s.journal = ban.OpenJournal(filepath.Join(caddy.AppDataDir(), "robots", "bans.jsonl"), s.enforced.Bans, func(err error) {
		s.storeFailures.Add(1)
		s.logger().Error("there is a fault with the bans on disk; those in memory are enforced", zap.Error(err))
	})
	s.stopWatchers = announceBans(s)
	return s
}

func (s *state) logger() *zap.Logger { return s.app.Load().logger }

func (s *state) manual() policy.Manual {
	return policy.Manual{Bans: s.enforced.Bans, Catalogue: s.catalogue}
}

func (s *state) heldRequests() int { return int(s.held.taken.Load() + s.tarpits.taken.Load()) }

func (s *state) start(app *App) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.started = append(s.started, app)
	s.applyStarted()
	s.journal.Start()
}

func (s *state) leave(app *App) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.started = slices.DeleteFunc(s.started, func(other *App) bool { return other == app })
	if len(s.started) > 0 {
		s.applyStarted()
	}
}

// applyStarted takes the settings of the started apps. It shrinks no table for one that may yet be rejected.
func (s *state) applyStarted() {
	size := 0
	for _, app := range s.started {
		size = max(size, app.MaxEntries)
	}
	s.app.Store(s.started[len(s.started)-1])
	s.enforced.Resize(size)
	s.monitored.Resize(size)
}

// Destruct implements [caddy.Destructor].
func (s *state) Destruct() error {
	for _, stop := range s.stopWatchers {
		stop()
	}
	s.journal.Close()
	return nil
}

// verifier is shared by the handlers with the same settings, also across reloads, so that each look-up is made once.
type verifier struct {
	*verify.Verifier
	key string
}

func (s *state) loadVerifier(config *Verify, catalogue *agent.Catalogue) (*verifier, error) {
	methods, err := config.methods(catalogue)
	if err != nil {
		return nil, err
	}
	resolvers, _ := config.resolvers() // validated
	key := fmt.Sprintf("verify %s %s", resolvers, caddyconfig.JSON(methods, nil))
	value, _, err := shared.LoadOrNew(key, func() (caddy.Destructor, error) {
		v, err := verify.New(methods, resolvers, func(err error) {
			s.logger().Warn("a look-up to verify a bot failed; what was known before holds", zap.Error(err))
		})
		return &verifier{v, key}, err
	})
	if err != nil {
		return nil, err
	}
	return value.(*verifier), nil
}

// Destruct implements [caddy.Destructor].
func (v *verifier) Destruct() error {
	v.Close()
	return nil
}

// Interface guards
var (
	_ caddy.App          = (*App)(nil)
	_ caddy.Provisioner  = (*App)(nil)
	_ caddy.CleanerUpper = (*App)(nil)
)
