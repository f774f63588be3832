package grace

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/caddyrobots/caddy-robots/internal/disk"
)

// The history on disk. docs/formats.md describes it.

type storedTimeline struct {
	Handler uint32        `json:"handler"`
	Grace   time.Duration `json:"grace"`
	// Digests name the versions of the rules, oldest first. Changes has the times between them.
	Digests []uint64    `json:"digests"`
	Changes []time.Time `json:"changes,omitempty"`
}

// hostKey is never empty, as a key may not be.
func hostKey(host string) string { return "@" + host }

func rulesKey(digest uint64) string { return strconv.FormatUint(digest, 10) }

func encode[T *Rules | []storedTimeline](value T) []byte {
	data, _ := json.Marshal(value) // only numbers, strings and times of this era
	return data
}

func encodeTimelines(timelines []*timeline) []byte {
	stored := make([]storedTimeline, len(timelines))
	for i, t := range timelines {
		stored[i] = storedTimeline{Handler: t.handler.Number, Grace: t.handler.Grace}
		for _, rules := range t.summaries() {
			stored[i].Digests = append(stored[i].Digests, rules.Digest)
		}
		for _, c := range t.changes {
			stored[i].Changes = append(stored[i].Changes, c.At.UTC())
		}
	}
	return encode(stored)
}

// yieldsToLaterGrace keeps a record on disk whose running change the timelines lack, as one from another process on the same folder.
func yieldsToLaterGrace(now time.Time, timelines []*timeline) func([]byte) bool {
	end := graceEnd(timelines)
	return func(value []byte) bool {
		var stored []storedTimeline
		_ = json.Unmarshal(value, &stored) // what cannot be read is replaced
		return slices.ContainsFunc(stored, func(s storedTimeline) bool {
			return slices.ContainsFunc(s.Changes, func(at time.Time) bool {
				until := at.Add(s.Grace)
				return until.After(now) && until.After(end)
			})
		})
	}
}

// timeline returns nil if a summary is missing, as after another process has dropped it.
func (s storedTimeline) timeline(summaries map[uint64]*Rules) *timeline {
	if len(s.Digests) != len(s.Changes)+1 {
		return nil
	}
	t := &timeline{handler: Handler{Number: s.Handler, Grace: s.Grace}}
	for i, digest := range s.Digests {
		rules := summaries[digest]
		if rules == nil {
			return nil
		}
		if i > 0 {
			t.changes = append(t.changes, Change{t.rules, rules, s.Changes[i-1]})
		}
		t.rules = rules
	}
	return t
}

func (h *History) load(db *disk.DB) {
	h.hostTable, h.rulesTable = db.Table("grace", h.allHosts), db.Table("rules", h.allRules)
	summaries := map[uint64]*Rules{}
	h.rulesTable.Read(func(_ string, value []byte) error {
		rules := new(Rules)
		err := json.Unmarshal(value, rules)
		if err == nil {
			summaries[rules.Digest] = rules
			h.summaries[rules.Digest], h.bytes = &sharedRules{Rules: rules}, h.bytes+rules.Size()
		}
		return err
	})
	h.hostTable.Read(func(key string, value []byte) error {
		var stored []storedTimeline
		var timelines []*timeline
		err := json.Unmarshal(value, &stored)
		for _, s := range stored {
			if t := s.timeline(summaries); t != nil {
				timelines = append(timelines, t)
			}
		}
		h.hosts.Add(key[1:], timelines)
		h.countUses(timelines, 1)
		return err
	})
	for _, rules := range summaries {
		h.countUses([]*timeline{{rules: rules}}, 0) // drops those that no host has
	}
}

func (h *History) allHosts(yield func(string, []byte) bool) {
	h.mu.Lock()
	hosts, timelines := h.hosts.Keys(), h.hosts.Values()
	h.mu.Unlock()
	for i, host := range hosts {
		if !yield(hostKey(host), encodeTimelines(timelines[i])) {
			return
		}
	}
}

func (h *History) allRules(yield func(string, []byte) bool) {
	h.mu.Lock()
	summaries := maps.Clone(h.summaries)
	h.mu.Unlock()
	for digest, shared := range summaries {
		if !yield(rulesKey(digest), encode(shared.Rules)) {
			return
		}
	}
}
