package source

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	loadTimeout = 5 * time.Second
	briefWait   = 20 * time.Millisecond
)

// A load that fails with neither of the first two errors leaves the last good copy in force.
var (
	// ErrMissing means that the site has no file.
	ErrMissing = errors.New("there is no robots.txt")
	// ErrUnusable means that the site gave an answer from which no rules can be taken.
	ErrUnusable = errors.New("robots.txt cannot be used")
	// ErrBusy is reported when a first load was over the limits, and did not start.
	ErrBusy    = errors.New("too many new hosts at once")
	errTimeout = fmt.Errorf("no answer within %s", loadTimeout)
)

// Load reads a file from its source.
type Load func(context.Context) ([]byte, error)

// WaitMode is what a request will wait for.
type WaitMode uint8

// The wait modes.
const (
	NoWait WaitMode = iota
	// WaitBriefly waits only while a load is less than 20 ms old.
	WaitBriefly
	WaitForFirstLoad
	WaitForRefresh
)

// Cache holds a file for each origin (a host or a path), and loads it again
// when it is asked for and is stale. It runs nothing in between.
type Cache struct {
	Compiler *Compiler
	Limits   *Limits
	// Report is told of each failure that differs from the origin's last, and
	// of the file that is in force after it.
	Report  func(origin string, inForce *File, err error)
	Refresh time.Duration
	// Failures counts every load that fails, except for there being no file.
	Failures *atomic.Int64

	entries sync.Map // origin to *entry
	mu      sync.Mutex
	evictor evictor
}

type entry struct {
	origin  string
	state   atomic.Pointer[state] // nil until the first load ends
	flight  atomic.Pointer[flight]
	touched atomic.Int64 // Unix second
}

type state struct {
	file     *File
	loadedAt time.Time
	failure  string
}

// flight is a load in progress. It is done at its time-out, even if the source hangs on.
type flight struct {
	done    <-chan struct{}
	started time.Time
}

// Get returns the file of origin, or nil. If that needs a load, prepare is
// called for it; the load itself is not tied to ctx, which only ends the wait.
func (c *Cache) Get(ctx context.Context, now time.Time, origin string, wait WaitMode, prepare func() Load) (_ *File, wasFresh bool) {
	e, known := c.entry(origin), (*state)(nil)
	if e != nil {
		if known = e.state.Load(); known != nil {
			c.touch(e, now)
			if now.Sub(known.loadedAt) < c.Refresh {
				return known.file, true
			}
		}
	}
	e, f := c.start(now, origin, prepare)
	if e == nil {
		c.Failures.Add(1)
		c.Report(origin, nil, ErrBusy)
		return nil, false
	}
	if f != nil && wait != NoWait && (wait != WaitForFirstLoad || known == nil) {
		var enough <-chan time.Time
		if wait == WaitBriefly {
			enough = time.After(briefWait - now.Sub(f.started))
		}
		select {
		case <-enough:
		case <-f.done:
		case <-ctx.Done():
		}
	}
	return e.file(), false
}

func (c *Cache) entry(origin string) *entry {
	value, _ := c.entries.Load(origin)
	e, _ := value.(*entry)
	return e
}

func (e *entry) file() *File {
	if s := e.state.Load(); s != nil {
		return s.file
	}
	return nil
}

// touch takes the lock at most once a second for an origin.
func (c *Cache) touch(e *entry, now time.Time) {
	if second := now.Unix(); e.touched.Load() != second && e.touched.Swap(second) != second {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.evictor.touch(e.origin)
	}
}

// start returns the origin's entry and its load, which it starts if that is needed and within the limits.
func (c *Cache) start(now time.Time, origin string, prepare func() Load) (*entry, *flight) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entry(origin)
	if e != nil {
		if f := e.flight.Load(); f != nil || now.Sub(e.state.Load().loadedAt) < c.Refresh {
			return e, f
		}
	}
	release := c.Limits.admit(now, e == nil)
	if release == nil {
		return e, nil
	}
	if e == nil {
		e = &entry{origin: strings.Clone(origin)}
		c.entries.Store(e.origin, e)
	}
	done := make(chan struct{})
	f := &flight{done, now}
	e.flight.Store(f)
	go c.run(e, prepare(), release, done)
	return e, f
}

func (c *Cache) run(e *entry, load Load, release func(), done chan<- struct{}) {
	ctx, cancel := context.WithTimeoutCause(context.Background(), loadTimeout, errTimeout)
	defer cancel()
	finished := make(chan struct{})
	// A source that ignores its context keeps its flight, so that no second load joins it, but nobody waits on.
	inTime := context.AfterFunc(ctx, func() {
		c.finish(e, nil, errTimeout, false)
		close(done)
		close(finished)
	})
	body, err := load(ctx)
	release()
	if inTime() {
		c.finish(e, body, err, true)
		close(done)
		return
	}
	<-finished
	e.flight.Store(nil)
}

// finish records the outcome of a load.
func (c *Cache) finish(e *entry, body []byte, err error, ended bool) {
	next := &state{}
	next.file, err = c.outcome(e, body, err)
	if err != nil {
		if !errors.Is(err, ErrMissing) {
			c.Failures.Add(1)
		}
		next.failure = err.Error()
		if last := e.state.Load(); last == nil || last.failure != next.failure {
			c.Report(e.origin, next.file, err)
		}
	}
	next.loadedAt = time.Now()

	c.mu.Lock()
	defer c.mu.Unlock()
	e.state.Store(next)
	if ended {
		e.flight.Store(nil)
	}
	if c.entry(e.origin) == e {
		for _, dropped := range c.evictor.put(e.origin, next.file) {
			c.entries.Delete(dropped)
		}
	}
}

func (c *Cache) outcome(e *entry, body []byte, err error) (*File, error) {
	var file *File
	switch {
	case err == nil:
		if file, err = c.Compiler.Compile(e.origin, body); err == nil {
			return file, nil
		}
	case errors.Is(err, ErrMissing):
		file, compileErr := c.Compiler.compileMissing(e.origin)
		return file, errors.Join(err, compileErr)
	case errors.Is(err, ErrUnusable):
		return nil, err
	}
	return e.file(), err
}

// Preload gives the cache its one fixed origin and that origin's first file, ahead of any request.
func (c *Cache) Preload(origin string, body []byte) (*File, error) {
	file, err := c.Compiler.Compile(origin, body)
	if err != nil {
		return nil, err
	}
	e := &entry{origin: origin}
	e.state.Store(&state{file: file, loadedAt: time.Now()})
	c.entries.Store(origin, e)
	return file, nil
}
