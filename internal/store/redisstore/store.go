// Package redisstore shares clocks, strikes and bans through Redis or Valkey.
// The server's own tables stay in front of it, and carry on alone without it.
package redisstore

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"golang.org/x/sync/singleflight"

	"github.com/caddyrobots/caddy-robots/internal/ban"
	"github.com/caddyrobots/caddy-robots/internal/store"
)

const (
	pollInterval = 200 * time.Millisecond
	syncTimeout  = 2 * time.Second

	// SpreadTime is how long a change to a ban takes to reach the other servers, with room to spare.
	SpreadTime = 500 * time.Millisecond
)

var errSlow = errors.New("it takes more than 50 ms to answer")

// Config is what a store needs.
type Config struct {
	Options *redis.Options
	Local   *store.Memory
	Bans    *ban.List
	// Report is called with nil when the server joins the others, and with the cause when it is left alone.
	Report   func(error)
	Failures *atomic.Int64
}

// Store implements [store.Store], and keeps a list of bans in step with the other servers'.
type Store struct {
	Config
	scripts scripts
	client  *redis.Client
	// patience is the longest that a request waits for an answer.
	patience time.Duration
	link     atomic.Int32
	// clockOffset is the store's time less the time since born, in microseconds.
	clockOffset atomic.Int64
	born        time.Time

	turns   singleflight.Group
	budget  budget
	strikes chan strike
	outbox  outbox
	feed    feed

	starting   sync.Once
	wake, stop chan struct{}
	stopped    chan struct{}
	unwatch    func()
}

// The states of the link.
const (
	untried = iota
	joined
	alone
)

// New returns a store that works alone until Start.
func New(config Config) *Store {
	return &Store{
		Config: config, scripts: newScripts("redis.call('TIME')"), patience: 50 * time.Millisecond, born: time.Now(), budget: newBudget(), feed: newFeed(),
		strikes: make(chan strike, mostQueuedStrikes), wake: make(chan struct{}, 1), stop: make(chan struct{}), stopped: make(chan struct{}),
	}
}

// Start connects in the background. Later calls do nothing.
func (s *Store) Start() {
	s.starting.Do(func() {
		// The library has one logger for the process, which would write each failed dial past Caddy's log.
		logging.Disable()
		s.client = redis.NewClient(s.Options)
		s.unwatch = s.Bans.Watch(s.noteBan)
		go s.run()
	})
}

// Close sends the bans that are pending, if the store takes them quickly.
func (s *Store) Close() {
	if s.client == nil {
		return
	}
	s.unwatch()
	close(s.stop)
	select {
	case <-s.stopped:
	case <-time.After(pollInterval):
	}
	s.link.Store(alone)
	_ = s.client.Close() // it ends a call that hangs
	<-s.stopped
}

func (s *Store) wakeUp() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *Store) run() {
	defer close(s.stopped)
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()
	for stopping := false; ; {
		more, err := s.sync()
		wake := s.wake
		if err != nil {
			s.fail(err)
			wake = nil // a flood must not set the pace of the retries
		} else if more {
			s.wakeUp()
		}
		if stopping {
			return
		}
		select {
		case <-wake:
		case <-poll.C:
		case <-s.stop:
			stopping = true
		}
	}
}

// sync also serves as the heartbeat by which a server rejoins.
func (s *Store) sync() (more bool, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), syncTimeout)
	defer cancel()
	if err := s.sendStrikes(ctx); err != nil {
		return false, err
	}
	return s.exchangeBans(ctx)
}

// heard notes an answer that bore the store's time.
func (s *Store) heard(asked time.Time, storeTime int64) {
	if time.Since(asked) <= s.patience {
		s.clockOffset.Store(storeTime - time.Since(s.born).Microseconds())
		if s.link.Swap(joined) != joined {
			s.Report(nil)
		}
	} else if s.link.Load() == untried {
		s.fail(errSlow)
	}
}

func (s *Store) fail(err error) {
	s.Failures.Add(1)
	if s.link.Swap(alone) != alone {
		s.Report(withoutPassword(err, s.Options.Password))
	}
}

func (s *Store) isJoined() bool { return s.link.Load() == joined }
