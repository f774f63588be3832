// Package cli is the command "caddy robots".
package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/spf13/cobra"

	"github.com/caddyrobots/caddy-robots/internal/agent"
	"github.com/caddyrobots/caddy-robots/internal/policy"
	"github.com/caddyrobots/caddy-robots/internal/source"
	"github.com/caddyrobots/caddy-robots/internal/store"
)

// Command returns the command and its subcommands.
func Command() caddycmd.Command {
	return caddycmd.Command{
		Name:  "robots",
		Usage: "<command>",
		Short: "Works with robots.txt files and the robots handler",
		CobraFunc: func(root *cobra.Command) {
			root.Args = cobra.NoArgs
			root.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
			root.PersistentFlags().Bool("json", false, "Print JSON")
			root.AddCommand(checkCommand(), lintCommand(), replayCommand(), statusCommand(), bansCommand(), banCommand(), unbanCommand())
		},
	}
}

// exitFound is the status of a command that worked, and found a refusal or a fault.
const exitFound = 2

// exitIf ends a command with exitFound, through the only means that Caddy offers.
func exitIf(cmd *cobra.Command, found bool) error {
	if !found {
		return nil
	}
	cmd.SilenceErrors = true
	return caddycmd.WrapCommandFuncForCobra(func(caddycmd.Flags) (int, error) { return exitFound, nil })(cmd, nil)
}

// printable is a command's result.
type printable interface {
	print(w io.Writer)
}

// show writes a result as text, or as JSON with --json.
func show(cmd *cobra.Command, result printable) error {
	if asJSON, _ := cmd.Flags().GetBool("json"); !asJSON {
		var text strings.Builder
		result.print(&text)
		_, err := io.WriteString(cmd.OutOrStdout(), text.String())
		return err
	}
	encoder := json.NewEncoder(cmd.OutOrStdout())
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(result)
}

// readRobots reads the file at path, or standard input for "-".
func readRobots(cmd *cobra.Command, path string) ([]byte, error) {
	input := cmd.InOrStdin()
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		input = file
	}
	body, err := source.ReadAll(input)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", path, err)
	}
	return body, nil
}

// siteFlags are the options of the handler that change a verdict.
type siteFlags struct {
	file    string
	applyTo []string
	bots    map[string]string
}

func (f *siteFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&f.file, "file", "f", "", "The robots.txt, or - for standard input (required)")
	cmd.Flags().StringSliceVar(&f.applyTo, "apply-to", nil, "Who besides crawlers is bound by *: fetchers,tools")
	cmd.Flags().StringToStringVar(&f.bots, "bot", nil, "A name and its class, as in AcmeScan=crawler; repeatable")
	_ = cmd.MarkFlagRequired("file") // defined above
}

// site is a file with the engine that judges by it.
type site struct {
	file      *source.File
	engine    *policy.Engine
	catalogue *agent.Catalogue
}

func (f *siteFlags) load(cmd *cobra.Command) (site, error) {
	applyTo, err := policy.ParseApplyTo(strings.Fields(strings.Join(f.applyTo, " ")))
	if err != nil {
		return site{}, fmt.Errorf("--apply-to: %w", err)
	}
	catalogue, err := agent.NewCatalogue().With(f.bots)
	if err != nil {
		return site{}, fmt.Errorf("--bot: %w", err)
	}
	body, err := readRobots(cmd, f.file)
	if err != nil {
		return site{}, err
	}
	file, err := source.Compile(body, source.Additions{})
	return site{file, &policy.Engine{Records: policy.NewRecords(store.DefaultMaxEntries, func(string) {}), ApplyTo: applyTo}, catalogue}, err
}
