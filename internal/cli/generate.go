package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"
)

func generateCommand() *cobra.Command {
	var flags siteFlags
	cmd := &cobra.Command{
		Use:     "generate [--file <robots.txt>] [--preset <application>] [--block <purpose>]",
		Short:   "Prints the robots.txt that would be served",
		Example: "  caddy robots generate --preset forgejo --block ai,seo",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("unexpected %q: expected only flags, with commas between values, as in --block ai,seo", args[0])
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			site, err := flags.load(cmd)
			if err != nil {
				return err
			}
			return show(cmd, generated{string(site.file.Body)})
		},
	}
	flags.registerFile(cmd)
	return cmd
}

type generated struct {
	Text string `json:"text"`
}

func (g generated) print(w io.Writer) { fmt.Fprint(w, g.Text) }
