// Package stats counts verdicts by site, bot, line and time, in bounded memory.
// When a table is full its quietest entries are merged into one, so the totals stay right.
package stats

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddyrobots/caddy-robots/internal/agent"
	"github.com/caddyrobots/caddy-robots/internal/policy"
)

const (
	maxSites = 1_000
	// maxCards limits the cards of all sites together. Bots outside the catalogue get half.
	maxCards = 20_000
	// evictInterval is the least time between evictions, as each sorts a full table.
	evictInterval = time.Minute

	// Other names the merged entries. It cannot clash: no bot has brackets in its name, and no host a space.
	Other      = "(other)"
	otherHosts = "(other hosts)"
)

// Event is a request that was judged.
type Event struct {
	Time     time.Time
	Request  *policy.Request
	Decision *policy.Decision
	// Bytes is the size of the response, if a log gives it.
	Bytes     int64
	Monitored bool
	// WouldHit is set for an unbound request that apply_to would refuse.
	WouldHit bool
}

// Collector holds the counts. It is safe for concurrent use, and counts a person without a lock.
type Collector struct {
	sites sync.Map // host to *site
	other *site
	cards budget

	mu           sync.Mutex
	hosts        map[string]*site
	lastEviction time.Time
}

// New returns an empty collector.
func New() *Collector {
	c := &Collector{hosts: map[string]*site{}}
	c.other = newSite(&c.cards)
	return c
}

// IsPerson reports whether a request is counted with CountPerson rather than Count.
func IsPerson(r *policy.Request, d *policy.Decision) bool {
	return r.Client.Class == agent.Browser && !d.Verdict.Refuses()
}

// CountPerson counts a browser's request that passed.
func (c *Collector) CountPerson(host string) { c.site(host).people.Add(1) }

// CountPersonAt is CountPerson for a request of a log, which is not happening now.
func (c *Collector) CountPersonAt(when time.Time, host string) {
	s := c.site(host)
	s.people.Add(1)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.countPeople(when)
}

// parts returns the counts of each host that is wanted. See site.part.
func (c *Collector) parts(now time.Time, wanted func(host string) bool, unsaved bool) map[string]*part {
	c.mu.Lock()
	sites := maps.Clone(c.hosts)
	c.mu.Unlock()
	sites[otherHosts] = c.other
	parts := map[string]*part{}
	for host, s := range sites {
		if wanted(host) {
			if p := s.part(now, unsaved); p.requests() > 0 {
				parts[host] = p
			}
		}
	}
	return parts
}

// Count counts any other request.
func (c *Collector) Count(host string, e *Event) {
	if !c.site(host).count(e) {
		c.other.count(e)
	}
}

func (c *Collector) site(host string) *site {
	if s, found := c.sites.Load(host); found {
		return s.(*site)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if s := c.hosts[host]; s != nil {
		return s
	}
	if len(c.hosts) >= maxSites {
		if time.Since(c.lastEviction) < evictInterval {
			return c.other
		}
		c.evictQuietSites()
	}
	host, s := strings.Clone(host), newSite(&c.cards)
	c.hosts[host] = s
	c.sites.Store(host, s)
	return s
}

func (c *Collector) evictQuietSites() {
	c.lastEviction = time.Now()
	traffic := make(map[string]int64, len(c.hosts))
	for host, s := range c.hosts {
		traffic[host] = s.requests()
	}
	quietestFirst := slices.SortedFunc(maps.Keys(traffic), func(a, b string) int { return cmp.Compare(traffic[a], traffic[b]) })
	for _, host := range quietestFirst[:len(quietestFirst)/4] {
		c.sites.Delete(host)
		c.hosts[host].mergeInto(c.other)
		delete(c.hosts, host)
	}
}

// budget limits the cards of all sites.
type budget struct{ listed, unlisted atomic.Int32 }

func (b *budget) of(catalogued bool) *atomic.Int32 {
	if catalogued {
		return &b.listed
	}
	return &b.unlisted
}

func (b *budget) take(catalogued bool) bool {
	if b.of(catalogued).Add(1) > maxCards/2 {
		b.release(catalogued)
		return false
	}
	return true
}

func (b *budget) release(catalogued bool) { b.of(catalogued).Add(-1) }
