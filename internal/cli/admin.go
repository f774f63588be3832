package cli

import (
	"encoding/json"
	"fmt"
	"io"

	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/spf13/cobra"
)

// WarningHeader is where the admin API says what the owner should know of a change that it has made.
const WarningHeader = "Robots-Warning"

// adminFlags find the running server, as those of caddy reload do.
type adminFlags struct{ address, config, adapter string }

func (f *adminFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.address, "address", "", "The address of Caddy's admin endpoint, if it is not the default")
	cmd.Flags().StringVarP(&f.config, "config", "c", "", "A configuration file to take that address from")
	cmd.Flags().StringVar(&f.adapter, "adapter", "", "The adapter for that file")
}

// ask makes a request of the admin API, and shows its answer as a T.
func ask[T printable](cmd *cobra.Command, f adminFlags, method, uri string, body io.Reader) (T, error) {
	answer, err := request[T](cmd, f, method, uri, body)
	if err == nil {
		err = show(cmd, answer)
	}
	return answer, err
}

func request[T printable](cmd *cobra.Command, f adminFlags, method, uri string, body io.Reader) (answer T, _ error) {
	address, err := caddycmd.DetermineAdminAPIAddress(f.address, nil, f.config, f.adapter)
	if err != nil {
		return answer, err
	}
	response, err := caddycmd.AdminAPIRequest(address, method, uri, nil, body)
	if err != nil {
		return answer, fmt.Errorf("asking Caddy's admin endpoint at %s: %w", address, err)
	}
	defer response.Body.Close()
	for _, warning := range response.Header.Values(WarningHeader) {
		cmd.PrintErrln("warning:", warning)
	}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return answer, fmt.Errorf("reading the answer of %s: %w", address, err)
	}
	return answer, nil
}
