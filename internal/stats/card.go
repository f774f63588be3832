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
	maxLinesPerCard  = 8
	maxExampleLength = 100
)

// card is a scorecard: the counts of one bot at one site.
type card struct {
	bot        *agent.Bot
	name       string
	catalogued bool

	verdicts                   Tally
	bytes, wouldHit, fileReads int64
	lastFileRead               time.Time
	delay                      time.Duration
	busiest                    int64
	// minutes counts requests by the minute they began. It keeps several, as a request is counted when it ends.
	minutes [4]struct{ minute, count int32 }
	lines   []brokenLine
}

// brokenLine is an entry of a Space-Saving top list. A new line replaces the lowest
// ranked one and inherits its rank, so the most broken line stays. Count is never too high.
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
	c.countMinute(e.Time)
	if d.Verdict != policy.Banned {
		c.delay = d.Delay
	}
	if d.Verdict.Refuses() {
		c.bytes += e.Bytes
		if d.Line.Number != 0 {
			c.countLine(Line{Number: d.Line.Number, AddedBy: d.AddedBy, Text: syntax.Clip(d.Line.Text), Example: e.Request.Target, Count: 1})
		}
	}
}

func (c *card) countMinute(start time.Time) {
	minute := int32(start.Unix() / 60)
	open := &c.minutes[uint(minute)%uint(len(c.minutes))]
	if open.minute != minute {
		open.minute, open.count = minute, 0
	}
	open.count++
	c.busiest = max(c.busiest, int64(open.count))
}

func (c *card) countLine(line Line) {
	for i := range c.lines {
		if known := &c.lines[i]; known.Number == line.Number && known.Text == line.Text {
			known.Count += line.Count
			known.rank += line.Count
			return
		}
	}
	// Copy the strings, so that they do not keep the file or the request in memory.
	line.Text, line.Example = strings.Clone(line.Text), strings.Clone(line.Example[:min(len(line.Example), maxExampleLength)])
	if len(c.lines) < maxLinesPerCard {
		c.lines = append(c.lines, brokenLine{line, line.Count})
		return
	}
	least := slices.MinFunc(c.lines, func(a, b brokenLine) int { return cmp.Compare(a.rank, b.rank) })
	c.lines[slices.Index(c.lines, least)] = brokenLine{line, least.rank + line.Count}
}

func (c *card) merge(other *card) {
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
		c.countLine(line.Line)
	}
}
