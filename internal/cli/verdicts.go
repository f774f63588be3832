package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/caddyrobots/caddy-robots/internal/agent"
	"github.com/caddyrobots/caddy-robots/internal/display"
	"github.com/caddyrobots/caddy-robots/internal/policy"
	"github.com/caddyrobots/caddy-robots/internal/source"
	"github.com/caddyrobots/caddy-robots/internal/syntax"
)

// CheckResult is the answer of check. The admin API gives it too.
type CheckResult struct {
	Class string   `json:"class"`
	Bot   string   `json:"bot"`
	Names []string `json:"names"`
	Group string   `json:"group"`
	// Delay is in seconds, and DelayLine cites the line that sets it.
	Delay     float64      `json:"delay"`
	DelayLine string       `json:"delay_line,omitempty"`
	URLs      []CheckedURL `json:"urls"`
}

// CheckedURL is the verdict on one URL.
type CheckedURL struct {
	URL     string         `json:"url"`
	Verdict policy.Verdict `json:"verdict"`
	Line    int            `json:"line"`
	AddedBy string         `json:"added_by,omitempty"`
	Rule    string         `json:"rule"`
	Note    string         `json:"note,omitempty"`
}

// NewCheckResult says how a file, which may be nil, binds a client.
func NewCheckResult(engine *policy.Engine, file *source.File, client agent.Client) CheckResult {
	result := CheckResult{Class: client.Class.String(), Bot: client.Name, Names: append([]string{}, client.Names()...)}
	if group := engine.GroupFor(file.Compiled(), client); group != nil {
		delay, line := engine.DelayFor(group, client)
		if result.Group, result.Delay = group.Name(), delay.Seconds(); delay > 0 {
			result.DelayLine = syntax.Cite(file.Origins.Of(line.Number)) + ": " + line.Text
		}
	}
	return result
}

// Add adds a decision.
func (r *CheckResult) Add(url string, d *policy.Decision, monitored bool) {
	checked := CheckedURL{URL: url, Verdict: d.Verdict, Line: d.Line.Number, AddedBy: d.AddedBy, Rule: d.Line.Text}
	switch {
	case d.TooLong:
		checked.Note = "longer than 8 KiB, or too costly to check"
	case d.Resolved:
		checked.Note = "as a file server resolves it"
	case d.Verdict == policy.Exempt:
		checked.Note = "an exempt option matches"
	case d.Verdict == policy.Banned && d.Ban != nil, d.Verdict == policy.Impostor, d.OverBudget:
		checked.Note = strings.TrimRight(string(d.Explain()), ".\n")
	}
	if monitored && d.Verdict.Refuses() {
		checked.Note = strings.TrimPrefix(checked.Note+"; it passes, as the mode is monitor", "; ")
	}
	r.URLs = append(r.URLs, checked)
}

func (r CheckResult) print(w io.Writer) {
	delay := "none"
	if r.Delay > 0 {
		delay = fmt.Sprintf("%gs (%s)", r.Delay, display.Inert(r.DelayLine))
	}
	fmt.Fprintf(w, "class  %s\nnames  %s\ngroup  %s\ndelay  %s\n\n",
		r.Class, display.Inert(cmp.Or(strings.Join(r.Names, ", "), "none")), display.Inert(cmp.Or(r.Group, "none")), delay)

	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, u := range r.URLs {
		fmt.Fprintf(table, "%s\t%s\t%s\n", u.Verdict, display.Inert(u.URL), display.Inert(u.reason()))
	}
	_ = table.Flush() // w is in memory
}

func (u CheckedURL) reason() string {
	switch {
	case u.Verdict == policy.Unbound:
		return cmp.Or(u.Note, "no group binds this client")
	case u.Line == 0:
		return cmp.Or(u.Note, u.Rule, "no rule forbids it")
	case u.Note != "":
		return fmt.Sprintf("%s: %s (%s)", syntax.Cite(u.Line, u.AddedBy), u.Rule, u.Note)
	}
	return fmt.Sprintf("%s: %s", syntax.Cite(u.Line, u.AddedBy), u.Rule)
}
