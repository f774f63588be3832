package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// LoadTimeout is the longest that a load takes.
	LoadTimeout = 5 * time.Second
	// After a failure a site is asked again soon, and then half as often each time.
	firstRetry, lastRetry = time.Second, 5 * time.Minute
)

// A load that fails with neither of the first two errors leaves the last good copy in force.
var (
	// ErrMissing means that the site has no file.
	ErrMissing = errors.New("there is no robots.txt")
	// ErrUnusable means that the site gave an answer from which no rules can be taken.
	ErrUnusable = errors.New("robots.txt cannot be used")
	// ErrBusy is reported when a first load was over the limits, and did not start.
	ErrBusy     = errors.New("too many loads")
	errNewHosts = fmt.Errorf("%w: there are too many new hosts at once", ErrBusy)
	errFull     = fmt.Errorf("%w: the files in use take more than %d MiB", ErrBusy, maxBytes>>20)
	errTimeout  = fmt.Errorf("no answer within %s", LoadTimeout)
)

// Load reads a file from its source.
type Load func(context.Context) ([]byte, error)

// Wait is how long after its start a request waits for a load.
type Wait struct {
	// First applies while there is no copy, and Refresh once there is one.
	First, Refresh time.Duration
	// ToServe is set for a request for the file itself, whose load is delayed and not refused when the cache is too small.
	ToServe bool
}

// Settings say how one handler's files are loaded.
type Settings struct {
	// Server names the server whose sites are asked. It is empty for files on disk.
	Server    string
	Additions Additions
	// Lists fill in Additions.Listed.
	Lists   []*List
	Refresh time.Duration
	// OnNew is told of each file once, when no request waits for it any more.
	OnNew func(name string, file *File)
	// OnChange is told of each file that is new to the loader, also if another has loaded it before.
	OnChange func(name string, file *File)
	// OnFailure is told of each failure that differs from the last, and of the file that is in force after it.
	OnFailure func(name string, inForce *File, err error)
}

// Loader gives one handler its files, by name: a host or a path. It loads one again when
// it is asked for and is stale, and runs nothing in between.
type Loader struct {
	Settings
	cache      *Cache
	id         uint64
	generation uint64
	// fixed is the entry of a handler with one file. It is outside the cache, which so never drops it.
	fixed *entry
}

// NewLoader returns a loader that takes over the files of any earlier one with the same server.
func (c *Cache) NewLoader(s Settings) *Loader {
	id := maphash.String(c.compiler.seed, s.Server) ^ maphash.Comparable(c.compiler.seed, s.Additions)
	for _, list := range s.Lists {
		id ^= maphash.String(c.compiler.seed, list.source)
	}
	return &Loader{Settings: s, cache: c, id: id, generation: c.generation.Add(1)}
}

// additions returns the additions with the lists as they are now, and the version of those.
func (l *Loader) additions() (_ Additions, lists uint64) {
	a, lists := l.Additions, l.listsVersion()
	for _, list := range l.Lists {
		a.Listed += *list.names.Load()
	}
	return a, lists
}

func (l *Loader) listsVersion() (version uint64) {
	for _, list := range l.Lists {
		version += list.version.Load()
	}
	return version
}

// Preload gives the loader its one name and that name's first file, ahead of any request.
func (l *Loader) Preload(name string, body []byte) (*File, error) {
	additions, lists := l.additions()
	file, err := l.cache.compiler.compile(body, additions)
	if err == nil {
		l.fixed = &entry{place: place{name: name}}
		l.fixed.state.Store(&state{file: file, loadedAt: time.Now(), answeredAt: time.Now(), generation: l.generation, lists: lists})
		l.OnChange(name, file)
		l.announce(name, file)
	}
	return file, err
}

func (l *Loader) announce(name string, file *File) {
	if file != nil && !file.linted.Swap(true) {
		l.OnNew(name, file)
	}
}

func (l *Loader) key(name string) uint64 { return l.id + maphash.String(l.cache.compiler.seed, name) }

// entry returns nil for both if the name is not held, and a nil state during its first load.
func (l *Loader) entry(name string) (*entry, *state) {
	e := l.fixed
	if e == nil {
		if e = l.cache.entry(l.key(name)); e == nil {
			return nil, nil
		}
	}
	return e, e.state.Load()
}

// Held returns the file of a name, and whether anything is known of it. It loads nothing.
func (l *Loader) Held(name string) (file *File, known bool) {
	if _, s := l.entry(name); s != nil {
		return s.file, true
	}
	return nil, false
}

// isFresh is false for what was loaded before a reload, which may have changed the site, or before a list changed.
func (l *Loader) isFresh(s *state, now time.Time) bool {
	if s == nil || s.generation < l.generation || s.lists != l.listsVersion() {
		return false
	}
	life := l.Refresh
	if s.failures > 0 && l.Server != "" {
		life = min(firstRetry<<min(s.failures-1, 20), max(lastRetry, l.Refresh))
	}
	return now.Sub(s.loadedAt) < life
}

// Get returns the file of a name, or nil. If that needs a load, prepare is called
// for it. The load is not tied to ctx, which only ends the wait.
func (l *Loader) Get(ctx context.Context, now time.Time, name string, wait Wait, prepare func() Load) (_ *File, wasFresh bool) {
	e, s := l.entry(name)
	if s != nil && l.fixed == nil {
		l.cache.touch(e, now)
	}
	if l.isFresh(s, now) {
		return s.file, true
	}
	f, err := l.start(now, name, wait.ToServe, prepare)
	if err != nil {
		l.cache.Failures.Add(1)
		l.OnFailure(name, nil, err)
		return nil, false
	}
	if f != nil {
		// That a site had no file before a reload says nothing of it now.
		if s == nil || f.takesOver || !s.hasOwnFile() && s.generation < l.generation || s.lists != l.listsVersion() {
			f.await(ctx, f.hasCopy, wait.First)
		}
		f.await(ctx, f.done, wait.Refresh)
		if s = f.entry.state.Load(); s != nil {
			return s.file, false
		}
	}
	file, _ := l.Held(name)
	return file, false
}

// IfConfirmed returns a function that runs an action once a load has shown that a file's rules still held at a time, and
// otherwise never. A source that fails twice in a row confirms its last good copy. The function does not wait.
func (l *Loader) IfConfirmed(at time.Time, name string, file *File) func(action func()) {
	const mostWaiting = 256
	return func(action func()) {
		e, _ := l.entry(name)
		if e == nil || file == nil {
			return
		}
		settle := func() {
			if s := e.state.Load(); l.isFresh(s, at) && s.failures != 1 && s.file != nil && s.file.Summary.Digest == file.Summary.Digest {
				action()
			}
		}
		if f := e.flight.Load(); f == nil || l.isFresh(e.state.Load(), at) {
			settle()
		} else if f.waiting.Add(1) <= mostWaiting {
			go func() {
				<-f.done
				settle()
			}()
		}
	}
}

// flight is a load in progress.
type flight struct {
	entry   *entry
	started time.Time
	// done is closed at the time-out, even if the source hangs on. HasCopy is closed then too, or sooner for a copy that is taken over.
	hasCopy, done chan struct{}
	takesOver     bool
	// waiting counts the actions that await its outcome.
	waiting atomic.Int32
}

func (f *flight) await(ctx context.Context, event <-chan struct{}, longest time.Duration) {
	if longest == 0 {
		return
	}
	var timeout <-chan time.Time
	if longest < LoadTimeout {
		timeout = time.After(longest - time.Since(f.started))
	}
	select {
	case <-event:
	case <-timeout:
	case <-ctx.Done():
	}
}

// start returns the load of a name, which it starts if that is needed. A refresh that is over the limits is left out.
func (l *Loader) start(now time.Time, name string, toServe bool, prepare func() Load) (*flight, error) {
	c := l.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	e, s := l.entry(name)
	if e != nil && (e.flight.Load() != nil || l.isFresh(s, now)) {
		return e.flight.Load(), nil
	}
	var pause time.Duration
	if e == nil {
		if pause = c.pausedUntil.Sub(now); pause > 0 && !toServe {
			return nil, errFull
		}
	}
	lastGood := l.toTakeOver(name, s)
	release := func() {}
	if l.Server != "" {
		release = c.limits.admit(now, e == nil && lastGood == nil)
	}
	switch {
	case release != nil || lastGood != nil:
	case e == nil:
		return nil, errNewHosts
	default:
		return nil, nil
	}
	if e == nil {
		e = &entry{place: place{l.Server, strings.Clone(name)}, key: l.key(name)}
		c.entries.Store(e.key, e)
	}
	f, load := &flight{entry: e, started: now, hasCopy: make(chan struct{}), done: make(chan struct{}), takesOver: lastGood != nil}, prepare()
	e.flight.Store(f)
	go func() {
		defer e.flight.Store(nil)
		time.Sleep(pause)
		l.run(f, lastGood, load, release)
		l.announce(e.name, e.state.Load().file)
	}()
	return f, nil
}

// toTakeOver returns the state from which a name's file is made again before its load, or nil. Own is nil for a name that is not held.
func (l *Loader) toTakeOver(name string, own *state) *state {
	var latest *state
	if e := l.cache.latest[place{l.Server, name}]; e != nil {
		latest = e.state.Load()
	}
	switch {
	case latest == nil, latest == own:
	case own == nil && latest.hasOwnFile():
		return latest
	case own != nil && own.generation < l.generation && latest.answeredAt.After(own.answeredAt):
		return latest // a reload has come back to additions that were used before
	}
	if own != nil && own.file != nil && own.lists != l.listsVersion() {
		return own
	}
	return nil
}

// run takes over any last good copy, and then loads the file unless release, which ends the load, is nil.
func (l *Loader) run(f *flight, lastGood *state, load Load, release func()) {
	gotCopy := sync.OnceFunc(func() { close(f.hasCopy) })
	if lastGood != nil {
		additions, lists := l.additions()
		next := &state{missing: lastGood.missing, answeredAt: lastGood.answeredAt, lists: lists}
		// The load reports a file that is too large.
		if lastGood.hasOwnFile() {
			next.file, _ = l.cache.compiler.compile(lastGood.file.original, additions)
		} else if lastGood.missing && additions.makeFile() {
			next.file, _ = l.cache.compiler.compile(nil, additions)
		}
		l.cache.set(f.entry, next)
		gotCopy()
	}
	if release == nil {
		close(f.done)
		return
	}
	var finishing sync.Once
	finish := func(body []byte, err error) {
		finishing.Do(func() {
			l.finish(f.entry, body, err)
			gotCopy()
			close(f.done)
		})
	}
	// It is cancelled and has no deadline: reverse_proxy counts a deadline against the application, but not a client that leaves.
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	// A source that ignores its context keeps its flight, so that no second load joins it, but nobody waits on.
	timeout := time.AfterFunc(LoadTimeout, func() {
		finish(nil, errTimeout)
		cancel()
	})
	defer timeout.Stop()
	body, err := load(ctx)
	release()
	finish(body, err)
}

// finish records the outcome of a load.
func (l *Loader) finish(e *entry, body []byte, err error) {
	additions, lists := l.additions()
	last, next := cmp.Or(e.state.Load(), new(state)), &state{answeredAt: time.Now(), lists: lists}
	var compileErr error
	switch next.missing = errors.Is(err, ErrMissing); {
	case err == nil:
		next.file, err = l.cache.compiler.compile(body, additions)
	case next.missing && additions.makeFile():
		next.file, compileErr = l.cache.compiler.compile(nil, additions)
	}
	if err != nil && !errors.Is(err, ErrMissing) {
		l.cache.Failures.Add(1)
		if next.failures = last.failures + 1; !errors.Is(err, ErrUnusable) {
			if next.file, next.missing, next.answeredAt = last.file, last.missing, last.answeredAt; next.file != nil {
				next.lists = last.lists
			}
		}
	}
	if err = errors.Join(err, compileErr); err != nil {
		if next.failure = err.Error(); next.failure != last.failure || last.generation < l.generation {
			l.OnFailure(e.name, next.file, err)
		}
	}
	if next.file != nil && (next.file != last.file || last.generation < l.generation) {
		l.OnChange(e.name, next.file)
	}
	next.loadedAt, next.generation = time.Now(), l.cache.generation.Load()
	l.cache.set(e, next)
}
