package robots

import (
	caddycmd "github.com/caddyserver/caddy/v2/cmd"

	"github.com/caddyrobots/caddy-robots/internal/cli"
)

func init() {
	caddycmd.RegisterCommand(cli.Command())
}
