package stats

import (
	"iter"
	"sync"
	"sync/atomic"

	"github.com/caddyrobots/caddy-robots/internal/agent"
	"github.com/caddyrobots/caddy-robots/internal/policy"
)

// Totals are counters for the metrics. They never fall, and clients cannot add labels. The zero value is empty.
type Totals struct {
	other counters
	bots  sync.Map // catalogued name to *counters
}

type counters [agent.Classes][policy.Verdicts]atomic.Int64

// Labels say what a total counts.
type Labels struct{ Verdict, Class, Bot string }

// Count counts a request, without a lock.
func (t *Totals) Count(client agent.Client, verdict policy.Verdict) {
	counts := &t.other
	if client.Catalogued() {
		value, found := t.bots.Load(client.Name)
		if !found {
			value, _ = t.bots.LoadOrStore(client.Name, new(counters))
		}
		counts = value.(*counters)
	}
	counts[client.Class][verdict].Add(1)
}

// All yields the totals that are above zero.
func (t *Totals) All() iter.Seq2[Labels, int64] {
	return func(yield func(Labels, int64) bool) {
		if t.other.each("other", yield) {
			t.bots.Range(func(name, value any) bool { return value.(*counters).each(name.(string), yield) })
		}
	}
}

func (c *counters) each(bot string, yield func(Labels, int64) bool) bool {
	for class := range c {
		for verdict := range c[class] {
			count := c[class][verdict].Load()
			if count > 0 && !yield(Labels{policy.Verdict(verdict).String(), agent.Class(class).String(), bot}, count) {
				return false
			}
		}
	}
	return true
}
