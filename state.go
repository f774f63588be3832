package robots

import (
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddyserver/caddy/v2"
	"go.uber.org/zap"

	"github.com/caddyrobots/caddy-robots/internal/agent"
	"github.com/caddyrobots/caddy-robots/internal/ban"
	"github.com/caddyrobots/caddy-robots/internal/policy"
	"github.com/caddyrobots/caddy-robots/internal/source"
	"github.com/caddyrobots/caddy-robots/internal/stats"
)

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
	stopRelays          []func()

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
	s.stopRelays = []func(){
		relay(s.enforced.Bans, s.logBan),
		relay(s.enforced.Bans, s.emitBan),
		relay(s.monitored.Bans, s.logMonitoredBan),
	}
	return s
}

func (s *state) logger() *zap.Logger { return s.app.Load().logger }

func (s *state) heldRequests() int { return int(s.held.taken.Load() + s.tarpits.taken.Load()) }

func (s *state) start(app *App) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.started = append(s.started, app)
	s.followStarted()
	s.journal.Start()
}

func (s *state) leave(app *App) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.started = slices.DeleteFunc(s.started, func(other *App) bool { return other == app })
	if len(s.started) > 0 {
		s.followStarted()
	}
}

// followStarted shrinks no table for a configuration that may yet be rejected.
func (s *state) followStarted() {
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
	for _, stop := range s.stopRelays {
		stop()
	}
	s.journal.Close()
	return nil
}

// slots counts the requests that are being kept open, over all sites.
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
