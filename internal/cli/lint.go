package cli

import (
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/caddyrobots/caddy-robots/internal/agent"
	"github.com/caddyrobots/caddy-robots/internal/display"
	"github.com/caddyrobots/caddy-robots/internal/lint"
	"github.com/caddyrobots/caddy-robots/internal/syntax"
)

func lintCommand() *cobra.Command {
	var options lint.Options
	cmd := &cobra.Command{
		Use:   "lint <robots.txt>",
		Short: "Lists the lines that will not do what their author meant",
		Long: `Lists each faulty line of a file, or of standard input for -, with what will
really happen and the fix. An error changes who is refused; a note does not.

Exits with 2 if there is an error, 1 if the file cannot be read, and else 0.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			body, err := readRobots(cmd, args[0])
			if err != nil {
				return err
			}
			result := lintResult{args[0], lint.Check(syntax.Decode(body), agent.NewCatalogue(), options)}
			if err := show(cmd, result); err != nil {
				return err
			}
			return exitIf(cmd, slices.ContainsFunc(result.Findings, func(f lint.Finding) bool { return f.Serious }))
		},
	}
	cmd.Flags().BoolVar(&options.RobotsTag, "x-robots-tag", false, "The site has the option x_robots_tag")
	return cmd
}

type lintResult struct {
	File string `json:"file"`
	lint.Report
}

func (r lintResult) print(w io.Writer) {
	if len(r.Findings) == 0 {
		fmt.Fprintf(w, "%s: no findings\n", display.Inert(r.File))
		return
	}
	errors := 0
	for _, f := range r.Findings {
		level := "note"
		if f.Serious {
			level = "error"
			errors++
		}
		fmt.Fprintf(w, "%s:%d: %s: %s [%s]\n", display.Inert(r.File), f.Line, level, display.Inert(f.Effect), f.Kind)
		if f.Text != "" {
			fmt.Fprintf(w, "    %s\n", display.Inert(f.Text))
		}
		fmt.Fprintf(w, "    Fix: %s\n\n", display.Inert(f.Fix))
	}
	fmt.Fprintf(w, "%s, %s", display.Plural(errors, "error"), display.Plural(len(r.Findings)-errors, "note"))
	if r.Omitted > 0 {
		fmt.Fprintf(w, ", and %d more of the same kinds", r.Omitted)
	}
	fmt.Fprintln(w)
}

// warnOfMisreadLines keeps a verdict from resting silently on a line that was not read as meant.
func warnOfMisreadLines(cmd *cobra.Command, path string, s site) {
	findings := lint.Check(syntax.Decode(s.file.Body), s.catalogue, lint.Options{}).Findings
	// A closed site is read as written, and the verdict shows it.
	findings = slices.DeleteFunc(findings, func(f lint.Finding) bool { return !f.Serious || f.Kind == lint.ShutsOutSearch })
	const most = 3
	for _, f := range findings[:min(len(findings), most)] {
		cmd.PrintErrf("warning: %s:%d: %s %s\n", display.Inert(path), f.Line, display.Inert(f.Effect), display.Inert(f.Fix))
	}
	if len(findings) > most {
		cmd.PrintErrf("warning: and %d more; run caddy robots lint\n", len(findings)-most)
	}
}
