package source

import (
	"hash/maphash"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/caddyrobots/caddy-robots/internal/lru"
)

// Cache holds the files of all handlers, within one limit and across reloads. It is safe for concurrent use.
type Cache struct {
	// Failures counts every load that fails, except for there being no file.
	Failures atomic.Int64

	// generation counts the loaders that were made.
	generation atomic.Uint64
	compiler   compiler
	limits     limits
	entries    sync.Map // hash of the scope, the additions and the name, to *entry

	mu      sync.Mutex
	evictor evictor
	// latest has the entry with the newest answer of each place. A handler with other additions starts from its copy.
	latest map[place]*entry
	// pausedUntil holds first loads back while the cache is too small, so that compiling cannot take all the CPU.
	pausedUntil time.Time
}

// NewCache returns an empty cache.
func NewCache() *Cache {
	return &Cache{compiler: compiler{maphash.MakeSeed(), lru.New[uint64, weak.Pointer[File]](maxFiles)}, latest: map[place]*entry{}}
}

// place is where a file comes from: a host of a server, or a path on disk.
type place struct{ scope, name string }

type entry struct {
	place
	key     uint64
	state   atomic.Pointer[state] // nil until there is a copy, or the first load has ended
	flight  atomic.Pointer[flight]
	touched atomic.Int64 // Unix second
}

// state is the outcome of an entry's last load.
type state struct {
	file *File

	// answeredAt is when the source last gave a file or said that it has none. A failure or a copy leaves it as it is.
	loadedAt, answeredAt time.Time
	// generation is that of the cache at the load, and zero for a copy that was taken over from another entry.
	generation uint64
	// lists is the version of the block lists that are in the file.
	lists uint64
	// failures counts the loads in a row that failed, and failure is why the last one did.
	failures int
	failure  string
	// missing is set if the file is made of the additions alone.
	missing bool
}

// hasOwnFile reports whether the state holds a file of the source's.
func (s *state) hasOwnFile() bool { return s.file != nil && !s.missing }

func (c *Cache) entry(key uint64) *entry {
	value, _ := c.entries.Load(key)
	e, _ := value.(*entry)
	return e
}

// touch counts a use. It takes the lock at most once a second for an entry.
func (c *Cache) touch(e *entry, now time.Time) {
	if second := now.Unix(); e.touched.Load() != second && e.touched.Swap(second) != second {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.evictor.touch(e)
	}
}

// set gives an entry its new state, and drops others to make room.
func (c *Cache) set(e *entry, next *state) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e.state.Store(next); c.entry(e.key) != e {
		return // it was dropped during its load, or belongs to one handler
	}
	if other := c.latest[e.place]; other == nil || !next.answeredAt.Before(other.state.Load().answeredAt) {
		c.latest[e.place] = e
	}
	dropped, forSize := c.evictor.put(e, next.file)
	for _, old := range dropped {
		if c.entries.Delete(old.key); c.latest[old.place] == old {
			delete(c.latest, old.place)
		}
	}
	if forSize {
		// Compiling takes about 20 ms for each MiB held.
		c.pausedUntil = time.Now().Add(min(time.Duration(next.file.size)*200*time.Millisecond>>20, longestPause))
	}
}

const longestPause = 4 * time.Second
