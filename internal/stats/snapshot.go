package stats

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/caddyrobots/caddy-robots/internal/agent"
	"github.com/caddyrobots/caddy-robots/internal/grace"
	"github.com/caddyrobots/caddy-robots/internal/policy"
)

const maxLinesShown = 20

// Snapshot is the counts at one moment. Its JSON is public: see docs/watching.md.
type Snapshot struct {
	Requests int64 `json:"requests"`
	// People are the browsers' requests that passed. They are in no other count but Requests.
	People   int64 `json:"people"`
	Verdicts Tally `json:"verdicts"`
	Hosts    int   `json:"hosts"`
	// MonitoredHosts are those whose last bot was only monitored.
	MonitoredHosts int `json:"monitored_hosts"`
	// MonitoredRefusals are the requests that passed in spite of their verdict.
	MonitoredRefusals int64 `json:"monitored_refusals"`
	// Bots has the most refused first.
	Bots          []Bot    `json:"bots"`
	BrokenLines   []Line   `json:"broken_lines"`
	Timeline      []Period `json:"timeline"`
	PeriodSeconds int64    `json:"period_seconds"`
	// OffLimits is the browsers' requests for off-limits URLs, and OffLimitsLines the lines that had the most.
	OffLimits      Outcomes        `json:"off_limits"`
	OffLimitsLines []OffLimitsLine `json:"off_limits_lines"`
}

// OnlyMonitored reports whether monitor mode is in use and nothing was really refused.
func (s Snapshot) OnlyMonitored() bool {
	return s.MonitoredRefusals == s.Verdicts.Refused() && (s.MonitoredHosts > 0 || s.MonitoredRefusals > 0)
}

// Split returns the bots that a group or a ban applied to, and the rest, sorted by WouldHit.
func (s Snapshot) Split() (bound, unbound []Bot) {
	for _, b := range s.Bots {
		if b.Verdicts[policy.Unbound] < b.Requests {
			bound = append(bound, b)
		} else {
			unbound = append(unbound, b)
		}
	}
	slices.SortStableFunc(unbound, func(a, b Bot) int { return cmp.Compare(b.WouldHit, a.WouldHit) })
	return bound, unbound
}

// Bot is a bot's scorecard.
type Bot struct {
	Name         string `json:"name"`
	Class        string `json:"class"`
	Purpose      string `json:"purpose,omitempty"`
	Operator     string `json:"operator,omitempty"`
	SearchEngine bool   `json:"search_engine,omitempty"`

	Requests int64 `json:"requests"`
	// Verdicts are flat fields in the JSON, which has only unbound and the refusals.
	Verdicts   Tally `json:"-"`
	BytesSaved int64 `json:"bytes_saved,omitempty"`
	WouldHit   int64 `json:"apply_to_would_refuse,omitempty"`

	FileReads    int64     `json:"file_reads"`
	LastFileRead time.Time `json:"last_file_read,omitzero"`
	// Delay is in seconds.
	Delay         float64 `json:"delay"`
	BusiestMinute int64   `json:"busiest_minute"`
	MostBroken    *Line   `json:"most_broken,omitempty"`
}

// plainBot is a Bot without its JSON methods.
type plainBot Bot

// MarshalJSON writes the tagged fields, with the counts by verdict after "requests".
func (b Bot) MarshalJSON() ([]byte, error) {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false) // the caller's encoder decides that
	err := encoder.Encode(plainBot(b))
	requests := fmt.Appendf(nil, `,"requests":%d`, b.Requests) // no string can hold this, as its quotes would be escaped
	counts := slices.Clone(requests)
	for _, verdict := range append([]policy.Verdict{policy.Unbound}, policy.Refusals...) {
		counts = fmt.Appendf(counts, ",%q:%d", verdict, b.Verdicts[verdict])
	}
	return bytes.Replace(data.Bytes(), requests, counts, 1), err
}

// UnmarshalJSON reads what MarshalJSON writes.
func (b *Bot) UnmarshalJSON(data []byte) error {
	return cmp.Or(json.Unmarshal(data, (*plainBot)(b)), json.Unmarshal(data, &b.Verdicts))
}

// Label returns the name, or a placeholder if there is none.
func (b Bot) Label() string {
	if b.Class == agent.Browser.String() {
		return "(browsers)"
	}
	return cmp.Or(b.Name, "(no name)")
}

// Kind returns the class, or "search engine".
func (b Bot) Kind() string {
	if b.SearchEngine {
		return "search engine"
	}
	return b.Class
}

// Line is a line of robots.txt, and how often it was broken.
type Line struct {
	Host    string `json:"host,omitempty"`
	Number  int    `json:"line"`
	AddedBy string `json:"added_by,omitempty"`
	Text    string `json:"rule"`
	// Example is the start of a URL that broke it.
	Example string `json:"example"`
	Count   int64  `json:"count"`
}

func mostBrokenFirst(a, b Line) int {
	return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Number, b.Number), strings.Compare(a.Host, b.Host))
}

// Snapshot returns the counts of all hosts together.
func (c *Collector) Snapshot() Snapshot {
	c.mu.Lock()
	sites := maps.Clone(c.hosts)
	c.mu.Unlock()
	sites[otherHosts] = c.other
	return summarize(sites, len(sites)-1)
}

// SnapshotOf returns the counts of one host.
func (c *Collector) SnapshotOf(host string) Snapshot {
	sites := map[string]*site{}
	if s, found := c.sites.Load(host); found {
		sites[host] = s.(*site)
	}
	return summarize(sites, len(sites))
}

// summary adds up sites into a snapshot.
type summary struct {
	Snapshot
	cards    map[cardKey]*card
	lines    map[Line]Line // by host, number and text
	timeline timeline
}

func summarize(sites map[string]*site, hosts int) Snapshot {
	sum := summary{Snapshot: Snapshot{Hosts: hosts, Bots: []Bot{}, OffLimitsLines: []OffLimitsLine{}}, cards: map[cardKey]*card{}, lines: map[Line]Line{}}
	for host, s := range sites {
		sum.add(host, s)
	}
	for key, c := range sum.cards {
		sum.Verdicts.add(&c.verdicts)
		sum.Bots = append(sum.Bots, c.scorecard(key.class))
	}
	slices.SortFunc(sum.Bots, func(a, b Bot) int {
		return cmp.Or(cmp.Compare(b.Verdicts.Refused(), a.Verdicts.Refused()), cmp.Compare(b.Requests, a.Requests), strings.Compare(a.Name, b.Name), strings.Compare(a.Class, b.Class))
	})
	lines := slices.SortedFunc(maps.Values(sum.lines), mostBrokenFirst)
	sum.BrokenLines = append([]Line{}, lines[:min(len(lines), maxLinesShown)]...)
	slices.SortFunc(sum.OffLimitsLines, func(a, b OffLimitsLine) int {
		return cmp.Or(cmp.Compare(b.Outcomes.Sum(), a.Outcomes.Sum()), cmp.Compare(a.Number, b.Number), strings.Compare(a.Host, b.Host))
	})
	sum.OffLimitsLines = sum.OffLimitsLines[:min(len(sum.OffLimitsLines), maxLinesShown)]
	sum.Requests = sum.People + sum.Verdicts.Sum()
	sum.Timeline, sum.PeriodSeconds = sum.timeline.contiguous()
	return sum.Snapshot
}

func (sum *summary) add(host string, s *site) {
	s.mu.Lock()
	defer s.mu.Unlock()
	sum.People += s.people.Load()
	sum.MonitoredRefusals += s.monitoredRefusals
	sum.timeline.merge(&s.timeline)
	for _, line := range s.offLimits {
		line.Host = host
		sum.OffLimits.add(&line.Outcomes)
		sum.OffLimitsLines = append(sum.OffLimitsLines, line)
	}
	if s.monitored && host != otherHosts {
		sum.MonitoredHosts++
	}
	for key, c := range s.cards {
		if sum.cards[key] == nil {
			sum.cards[key] = &card{name: c.name, bot: c.bot}
		}
		sum.cards[key].merge(c)
		for _, line := range c.lines {
			id := Line{Host: host, Number: line.Number, Text: line.Text}
			total := sum.lines[id]
			example := min(cmp.Or(total.Example, line.Example), line.Example) // the same in any order
			sum.lines[id] = Line{host, line.Number, line.AddedBy, line.Text, example, total.Count + line.Count}
		}
	}
}

func (c *card) scorecard(class agent.Class) Bot {
	b := Bot{
		Name: c.name, Class: class.String(), Requests: c.verdicts.Sum(), Verdicts: c.verdicts,
		BytesSaved: c.bytes, WouldHit: c.wouldHit, FileReads: c.fileReads, LastFileRead: c.lastFileRead.UTC().Truncate(time.Second),
		Delay: c.delay.Seconds(), BusiestMinute: c.busiest,
	}
	if c.bot != nil {
		b.Purpose, b.Operator, b.SearchEngine = c.bot.Purpose, c.bot.Operator, c.bot.Traits&agent.SearchEngine != 0
	}
	if len(c.lines) > 0 {
		b.MostBroken = new(slices.MinFunc(c.lines, func(a, b brokenLine) int { return mostBrokenFirst(a.Line, b.Line) }).Line)
	}
	return b
}

// Status is the state of a running server.
type Status struct {
	Since time.Time `json:"since"`
	Snapshot
	ActiveBans   int            `json:"active_bans"`
	HeldRequests int            `json:"held_requests"`
	Grace        []grace.Period `json:"grace"`
}
