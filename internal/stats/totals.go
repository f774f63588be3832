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
	outcomes [policy.Outcomes]atomic.Int64
	other    counters
	bots     sync.Map // catalogued name to *counters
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
		yieldBot := func(name, value any) bool {
			counts := value.(*counters)
			for class := range counts {
				for verdict := range counts[class] {
					count := counts[class][verdict].Load()
					if count > 0 && !yield(Labels{policy.Verdict(verdict).String(), agent.Class(class).String(), name.(string)}, count) {
						return false
					}
				}
			}
			return true
		}
		if yieldBot("other", &t.other) {
			t.bots.Range(yieldBot)
		}
	}
}

// CountOutcome counts a browser's request for an off-limits URL.
func (t *Totals) CountOutcome(outcome policy.Outcome) { t.outcomes[outcome].Add(1) }

// Outcomes returns those counts.
func (t *Totals) Outcomes() (all Outcomes) {
	for outcome := range all {
		all[outcome] = t.outcomes[outcome].Load()
	}
	return all
}
