package stats

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddyrobots/caddy-robots/internal/agent"
)

const maxUnlistedPerSite = 1_000

// site is the counts of one host.
type site struct {
	people atomic.Int64
	_      [56]byte // padding, to keep people off the cache line that bots write to

	mu           sync.Mutex
	budget       *budget
	cards        map[cardKey]*card
	unlisted     int
	lastEviction time.Time
	timeline     timeline
	offLimits    offLimitsLines
	monitored    bool
	evicted      bool

	monitoredRefusals int64
}

type cardKey struct {
	name  string
	class agent.Class
}

func newSite(b *budget) *site { return &site{budget: b, cards: map[cardKey]*card{}} }

// count records a request. It returns false if the site has been evicted.
func (s *site) count(e *Event) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.evicted {
		return false
	}
	if s.monitored = e.Monitored; e.Monitored && e.Decision.Verdict.Refuses() {
		s.monitoredRefusals++
	}
	s.timeline.at(e.Time.Unix())[e.Decision.Verdict]++
	s.card(e.Time, e.Request.Client).count(e)
	return true
}

func (s *site) card(now time.Time, client agent.Client) *card {
	key := cardKey{client.Key(), client.Class}
	if c := s.cards[key]; c != nil {
		return c
	}
	catalogued := client.Catalogued() || client.Name == ""
	if !s.reserveCard(now, catalogued) {
		return s.otherCard(client.Class)
	}
	key.name = strings.Clone(key.name)
	s.cards[key] = &card{name: strings.Clone(client.Name), bot: client.Bot, catalogued: catalogued}
	return s.cards[key]
}

func (s *site) reserveCard(now time.Time, catalogued bool) bool {
	if catalogued {
		return s.budget.take(true)
	}
	if s.unlisted >= maxUnlistedPerSite && now.Sub(s.lastEviction).Abs() >= evictInterval {
		s.lastEviction = now
		s.evictQuietCards()
	}
	admitted := s.unlisted < maxUnlistedPerSite && s.budget.take(false)
	if admitted {
		s.unlisted++
	}
	return admitted
}

// otherCard returns the overflow card of a class. There are few, so the budget ignores them.
func (s *site) otherCard(class agent.Class) *card {
	key := cardKey{Other, class}
	if s.cards[key] == nil {
		s.cards[key] = &card{name: Other, catalogued: true}
	}
	return s.cards[key]
}

func (s *site) evictQuietCards() {
	var keys []cardKey
	for key, c := range s.cards {
		if !c.catalogued {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, func(a, b cardKey) int { return cmp.Compare(s.cards[a].verdicts.Sum(), s.cards[b].verdicts.Sum()) })
	for _, key := range keys[:len(keys)/2] {
		s.otherCard(key.class).merge(s.cards[key])
		delete(s.cards, key)
		s.budget.release(false)
		s.unlisted--
	}
}

func (s *site) requests() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	total := s.people.Load()
	for _, c := range s.cards {
		total += c.verdicts.Sum()
	}
	return total
}

func (s *site) mergeInto(other *site) {
	s.mu.Lock()
	defer s.mu.Unlock()
	other.mu.Lock()
	defer other.mu.Unlock()
	s.evicted = true
	other.people.Add(s.people.Load())
	other.monitoredRefusals += s.monitoredRefusals
	other.timeline.merge(&s.timeline)
	for _, line := range s.offLimits {
		other.offLimits.of(0, "", "").add(&line.Outcomes)
	}
	for key, c := range s.cards {
		other.otherCard(key.class).merge(c)
		if key.name != Other {
			s.budget.release(c.catalogued)
		}
	}
}
