package stats

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/caddyrobots/caddy-robots/internal/agent"
	"github.com/caddyrobots/caddy-robots/internal/policy"
	"github.com/caddyrobots/caddy-robots/internal/syntax"
)

const (
	maxLinesOfCard = 8
	longestExample = 100
)

// card is the counts of one bot at one site.
type card struct {
	bot        *agent.Bot
	name       string
	catalogued bool

	verdicts                   Tally
	bytes, wouldHit, fileReads int64
	lastFileRead               time.Time
	delay                      time.Duration
	busiest                    int64
	// A request is counted when it ends, so the last few minutes are all still open.
	minutes [4]struct{ minute, count int32 }
	lines   []brokenLine
}

// brokenLine is counted by the Space-Saving algorithm: a new line takes the place
// and the rank of the least broken, so the most broken stays. Its count is never too high.
type brokenLine struct {
	Line
	rank int64
}

func (c *card) count(e *Event) {
	d := e.Decision
	c.verdicts[d.Verdict]++
	if e.WouldHit {
		c.wouldHit++
	}
	if policy.AsksForFile(e.Request.Target) {
		c.fileReads++
		c.lastFileRead = e.Time
		return
	}
	c.noteTime(e.Time)
	if d.Verdict != policy.Banned {
		c.delay = d.Delay
	}
	if d.Verdict.Refuses() {
		c.bytes += e.Bytes
		if d.Line.Number != 0 {
			c.noteLine(Line{Number: d.Line.Number, Text: syntax.Clip(d.Line.Text), Example: e.Request.Target, Count: 1})
		}
	}
}

func (c *card) noteTime(start time.Time) {
	minute := int32(start.Unix() / 60)
	open := &c.minutes[uint(minute)%uint(len(c.minutes))]
	if open.minute != minute {
		open.minute, open.count = minute, 0
	}
	open.count++
	c.busiest = max(c.busiest, int64(open.count))
}

func (c *card) noteLine(line Line) {
	for i := range c.lines {
		if known := &c.lines[i]; known.Number == line.Number && known.Text == line.Text {
			known.Count += line.Count
			known.rank += line.Count
			return
		}
	}
	// Copies, which keep neither a file nor a request in memory.
	line.Text, line.Example = strings.Clone(line.Text), strings.Clone(line.Example[:min(len(line.Example), longestExample)])
	if len(c.lines) < maxLinesOfCard {
		c.lines = append(c.lines, brokenLine{line, line.Count})
		return
	}
	least := slices.MinFunc(c.lines, func(a, b brokenLine) int { return cmp.Compare(a.rank, b.rank) })
	c.lines[slices.Index(c.lines, least)] = brokenLine{line, least.rank + line.Count}
}

func (c *card) absorb(other *card) {
	c.verdicts.add(&other.verdicts)
	c.bytes += other.bytes
	c.wouldHit += other.wouldHit
	c.fileReads += other.fileReads
	if other.lastFileRead.After(c.lastFileRead) {
		c.lastFileRead = other.lastFileRead
	}
	if other.busiest > c.busiest {
		c.busiest, c.delay = other.busiest, other.delay
	}
	for _, line := range other.lines {
		c.noteLine(line.Line)
	}
}
