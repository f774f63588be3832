package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/caddyrobots/caddy-robots/internal/display"
	"github.com/caddyrobots/caddy-robots/internal/policy"
	"github.com/caddyrobots/caddy-robots/internal/syntax"
)

func checkCommand() *cobra.Command {
	var flags siteFlags
	var header string
	cmd := &cobra.Command{
		Use:   "check --file <robots.txt> --agent <User-Agent> <URL>...",
		Short: "Says whether a client may fetch URLs, and why",
		Long: `Judges URLs as the server would: the client's class and names, the group that
binds it, its delay, and for each URL the verdict and the deciding line.

Exits with 0 if all pass, 2 if any is refused, and 1 on an error.`,
		Example: "  caddy robots check --file robots.txt --agent GPTBot/1.4 /private/a https://example.org/",
		RunE: func(cmd *cobra.Command, urls []string) error {
			site, err := flags.load(cmd)
			if err != nil {
				return err
			}
			result, err := site.check(header, urls)
			if err != nil {
				return err
			}
			if err := show(cmd, result); err != nil {
				return err
			}
			warnOfMisreadLines(cmd, site)
			return exitIf(cmd, slices.ContainsFunc(result.URLs, func(u checkedURL) bool { return u.Verdict.Refuses() }))
		},
		Args: func(_ *cobra.Command, urls []string) error {
			if len(urls) == 0 {
				return fmt.Errorf("expected at least one URL or path, such as /private/a")
			}
			return nil
		},
	}
	flags.register(cmd)
	cmd.Flags().StringVarP(&header, "agent", "a", "", "The client's User-Agent header (required)")
	_ = cmd.MarkFlagRequired("agent") // defined above
	return cmd
}

type checkResult struct {
	Class string   `json:"class"`
	Bot   string   `json:"bot"`
	Names []string `json:"names"`
	Group string   `json:"group"`
	// Delay is in seconds.
	Delay float64      `json:"delay"`
	URLs  []checkedURL `json:"urls"`

	// delayLine cites the line that sets the delay.
	delayLine string
}

type checkedURL struct {
	URL     string         `json:"url"`
	Verdict policy.Verdict `json:"verdict"`
	Line    int            `json:"line"`
	AddedBy string         `json:"added_by,omitempty"`
	Rule    string         `json:"rule"`
	Note    string         `json:"note,omitempty"`
}

func (s site) check(header string, urls []string) (checkResult, error) {
	client := s.catalogue.Identify(header)
	result := checkResult{Class: client.Class.String(), Bot: client.Name, Names: append([]string{}, client.Names()...)}
	if group := s.engine.GroupFor(s.file.Rules, client); group != nil {
		delay, line := s.engine.DelayFor(group, client)
		result.Group, result.Delay = group.Name(), delay.Seconds()
		result.delayLine = syntax.Cite(s.file.Origins.Of(line.Number)) + ": " + line.Text
	}
	for _, url := range urls {
		if !strings.HasPrefix(url, "/") && !strings.Contains(url, "://") {
			return result, fmt.Errorf("bad URL %q: expected one that starts with /, http:// or https://", url)
		}
		target, _, _ := strings.Cut(url, "#") // a client does not send it
		d := s.engine.Decide(time.Time{}, s.file.Rules, &policy.Request{Target: target, Client: client, Origins: s.file.Origins, Paced: true}, policy.At(""))
		checked := checkedURL{URL: url, Verdict: d.Verdict, Line: d.Line.Number, AddedBy: d.AddedBy, Rule: d.Line.Text}
		switch {
		case d.TooLong:
			checked.Note = "longer than 8 KiB"
		case d.Resolved:
			checked.Note = "as a file server resolves it"
		}
		result.URLs = append(result.URLs, checked)
	}
	return result, nil
}

func (r checkResult) print(w io.Writer) {
	delay := "none"
	if r.Delay > 0 {
		delay = fmt.Sprintf("%gs (%s)", r.Delay, display.Inert(r.delayLine))
	}
	fmt.Fprintf(w, "class  %s\nnames  %s\ngroup  %s\ndelay  %s\n\n",
		r.Class, display.Inert(cmp.Or(strings.Join(r.Names, ", "), "none")), display.Inert(cmp.Or(r.Group, "none")), delay)

	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, u := range r.URLs {
		fmt.Fprintf(table, "%s\t%s\t%s\n", u.Verdict, display.Inert(u.URL), u.reason())
	}
	_ = table.Flush() // w is in memory
}

func (u checkedURL) reason() string {
	switch {
	case u.Verdict == policy.Unbound:
		return "no group binds this client"
	case u.Line == 0:
		return cmp.Or(u.Note, "no rule forbids it")
	case u.Note != "":
		return fmt.Sprintf("%s: %s (%s)", syntax.Cite(u.Line, u.AddedBy), display.Inert(u.Rule), u.Note)
	}
	return fmt.Sprintf("%s: %s", syntax.Cite(u.Line, u.AddedBy), display.Inert(u.Rule))
}
