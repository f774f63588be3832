package robots

import (
	"path/filepath"
	"sync/atomic"

	"github.com/caddyserver/caddy/v2"
	"go.uber.org/zap"

	"github.com/caddyrobots/caddy-robots/internal/ban"
	"github.com/caddyrobots/caddy-robots/internal/policy"
	"github.com/caddyrobots/caddy-robots/internal/source"
)

// shared holds what outlives a reload, for as long as any configuration uses it.
var shared = caddy.NewUsagePool()

// state is all that the process remembers.
type state struct {
	// app is that of the running configuration, whose log and events are used.
	app atomic.Pointer[App]
	// What is only monitored must not cost an enforced client anything.
	enforced, monitored policy.Records
	history             *policy.History
	journal             *ban.Journal
	fetches             source.Limits
	held, tarpits       slots
	stopRelays          []func()
}

// newState reads the bans on disk, and writes nothing until start.
func newState(app *App) *state {
	s := &state{
		enforced:  policy.NewRecords(app.MaxEntries),
		monitored: policy.NewRecords(app.MaxEntries),
		history:   policy.NewHistory(),
	}
	s.app.Store(app)
	s.journal = ban.OpenJournal(filepath.Join(caddy.AppDataDir(), "robots", "bans.jsonl"), s.enforced.Bans, func(err error) {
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

func (s *state) start(app *App) {
	s.app.Store(app)
	s.enforced.Resize(app.MaxEntries)
	s.monitored.Resize(app.MaxEntries)
	s.journal.Start()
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
