package report

import (
	"slices"
	"strings"
	"time"

	"github.com/caddyrobots/caddy-robots/internal/display"
	"github.com/caddyrobots/caddy-robots/internal/policy"
	"github.com/caddyrobots/caddy-robots/internal/stats"
)

// minColumns keeps the bars narrow when there are few.
const minColumns = 30

// chart is stacked bars, in a box one unit wide for each column and 100 high.
// Its labels are HTML, so that they keep their size on a phone.
type chart struct {
	Bars        []bar
	Legend      []segment
	Times       []string
	Period      string
	Columns     int
	Top, Middle int64
}

type bar struct {
	X        int
	Title    string
	Segments []segment
}

// segment is one verdict's part of a bar, or of the legend.
type segment struct {
	Verdict   policy.Verdict
	Label     string
	Count     int64
	Y, Height float64
}

// stack returns the verdicts that occur, the most severe first.
// That puts the refusals on the axis, where they are easiest to compare.
func stack(tally stats.Tally) (list []segment) {
	for i, count := range slices.Backward(tally[:]) {
		if verdict := policy.Verdict(i); count > 0 {
			list = append(list, segment{Verdict: verdict, Label: strings.ReplaceAll(verdict.String(), "_", " "), Count: count})
		}
	}
	return list
}

func newChart(s stats.Snapshot) (c chart) {
	if len(s.Timeline) == 0 {
		return c
	}
	step := time.Duration(s.PeriodSeconds) * time.Second
	c.Columns, c.Period = max(len(s.Timeline), minColumns), periodName(step)
	for _, period := range s.Timeline {
		c.Top = max(c.Top, roundUp(period.Verdicts.Sum()))
	}
	c.Middle = c.Top / 2
	for x, period := range s.Timeline {
		c.Bars = append(c.Bars, c.bar(x, period))
	}
	c.Legend = stack(s.Verdicts)
	layout := "2 Jan 15:04"
	if step >= 24*time.Hour {
		layout = "2 Jan 2006"
	}
	for half := range 3 {
		second := s.Timeline[0].Start.Unix() + s.PeriodSeconds*int64(c.Columns*half)/2
		c.Times = append(c.Times, time.Unix(second, 0).UTC().Format(layout))
	}
	return c
}

func (c *chart) bar(x int, period stats.Period) bar {
	b, y := bar{X: x, Title: formatTime(period.Start)}, 100.0
	for _, s := range stack(period.Verdicts) {
		s.Height = 100 * float64(s.Count) / float64(c.Top)
		s.Y = y - s.Height
		b.Segments, y = append(b.Segments, s), s.Y
		b.Title += "\n" + display.Count(s.Count) + " " + s.Label
	}
	return b
}

// roundUp returns a round number, no smaller than n, whose half is round too.
func roundUp(n int64) int64 {
	for scale := int64(1); ; scale *= 10 {
		for _, round := range [...]int64{2, 4, 6, 8, 10, 12, 16} {
			if round*scale >= n {
				return round * scale
			}
		}
	}
}

func periodName(step time.Duration) string {
	unit, name := time.Minute, "minute"
	switch {
	case step >= 24*time.Hour:
		unit, name = 24*time.Hour, "day"
	case step >= time.Hour:
		unit, name = time.Hour, "hour"
	}
	return strings.TrimPrefix(display.Plural(int64(step/unit), name), "1 ")
}
