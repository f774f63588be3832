// Package report writes statistics as one self-contained HTML page.
package report

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"math"
	"time"

	"github.com/caddyrobots/caddy-robots/internal/ban"
	"github.com/caddyrobots/caddy-robots/internal/display"
	"github.com/caddyrobots/caddy-robots/internal/grace"
	"github.com/caddyrobots/caddy-robots/internal/lint"
	"github.com/caddyrobots/caddy-robots/internal/policy"
	"github.com/caddyrobots/caddy-robots/internal/stats"
	"github.com/caddyrobots/caddy-robots/internal/syntax"
)

const maxRows = 100

var (
	//go:embed report.html
	pageHTML string
	//go:embed report.css
	baseCSS    string
	pageCSS    = baseCSS + verdictCSS()
	pageDigest = sha256.Sum256([]byte(pageCSS))

	page = template.Must(template.New("report").Funcs(template.FuncMap{
		"inert": display.Inert, "cite": syntax.Cite, "some": display.Some, "count": display.Count[int64], "plural": display.Plural[int64], "bytes": display.Bytes,
		"time": formatTime, "percent": percent, "share": share, "allowedPerMinute": allowedPerMinute, "overPace": overPace,
		"refusals": func() []policy.Verdict { return policy.Refusals },
	}).Parse(pageHTML))
)

// Policy is the page's Content-Security-Policy. The page repeats it, for when it is a file.
var Policy = "default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:; style-src 'sha256-" +
	base64.StdEncoding.EncodeToString(pageDigest[:]) + "'"

// Report is what the page shows.
type Report struct {
	// Title is the host, or a heading for several hosts.
	Title    string
	From, To time.Time
	stats.Snapshot
	// Bans are those in force, newest first.
	Bans     []*ban.Ban
	Grace    []grace.Period
	Findings []lint.Finding
	Caveats  []string
	// Replay is set if the figures are of what would have happened.
	Replay bool
}

// view is a report plus the values computed for the template.
type view struct {
	Report
	Policy                   string
	Style                    template.CSS
	Chart                    chart
	Bound, Unbound           []stats.Bot
	MoreBound, MoreUnbound   int64
	ShownBans                []ban.Entry
	BanCount, Offenders      int64
	Saved                    int64
	Hypothetical, NamesHosts bool
}

// Write writes the page.
func (r Report) Write(w io.Writer) error {
	v := view{
		Report: r, Policy: Policy, Style: template.CSS(pageCSS), Chart: newChart(r.Snapshot), //nolint:gosec // the project's own file
		ShownBans: ban.Entries(r.Bans[:min(len(r.Bans), maxRows)]), BanCount: int64(len(r.Bans)),
		Hypothetical: r.Replay || r.OnlyMonitored(), NamesHosts: r.Hosts > 1,
	}
	for _, bot := range r.Bots {
		if v.Saved += bot.BytesSaved; bot.Verdicts.Refused() > 0 {
			v.Offenders++
		}
	}
	bound, unbound := r.Split()
	v.Bound, v.MoreBound = limitRows(bound)
	v.Unbound, v.MoreUnbound = limitRows(unbound)
	v.Findings = lint.MostSerious(r.Findings, maxRows)
	return page.Execute(w, v)
}

// verdictCSS returns a class for each verdict, which sets its color.
func verdictCSS() (css string) {
	for verdict := range policy.Verdict(policy.Verdicts) {
		css += fmt.Sprintf(".%s { --color: %s }\n", verdict, verdict.Color())
	}
	return css
}

// overPace reports whether a bot was too fast, and its busiest minute shows it.
func overPace(b stats.Bot) bool {
	return b.Delay != 0 && b.Verdicts[policy.TooFast] > 0 && b.BusiestMinute > allowedPerMinute(b.Delay)
}

func limitRows(bots []stats.Bot) (shown []stats.Bot, more int64) {
	shown = bots[:min(len(bots), maxRows)]
	return shown, int64(len(bots) - len(shown))
}

func formatTime(t time.Time) string { return t.UTC().Format("2 Jan 2006, 15:04") }

func share(part, whole int64) float64 {
	return math.Round(1000*float64(part)/float64(max(whole, 1))) / 10
}

// percent formats a share. It never rounds to 0% or 100%, which would mislead.
func percent(part, whole int64) string {
	switch value := math.Round(100 * float64(part) / float64(max(whole, 1))); {
	case value == 0 && part > 0:
		return "under 1%"
	case value == 100 && part < whole:
		return "over 99%"
	default:
		return fmt.Sprintf("%.0f%%", value)
	}
}

// allowedPerMinute returns how many requests a delay, in seconds, allows in one minute.
func allowedPerMinute(delay float64) int64 { return int64(math.Ceil(60 / delay)) }
