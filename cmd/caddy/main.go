// Command caddy is the standard Caddy with the robots module compiled in.
package main

import (
	caddycmd "github.com/caddyserver/caddy/v2/cmd"

	_ "github.com/caddyserver/caddy/v2/modules/standard"

	_ "github.com/caddyrobots/caddy-robots"
)

func main() {
	caddycmd.Main()
}
