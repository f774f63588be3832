package redisstore

import (
	"crypto/sha256"
	_ "embed"
	"fmt"
	"net/netip"

	"github.com/redis/go-redis/v9"

	"github.com/caddyrobots/caddy-robots/internal/store"
)

// Keys and their values are a stored format: see docs/several-servers.md before changing one.
const (
	prefix   = "robots:v1:"
	indexKey = prefix + "bans"
	epochKey = prefix + "epoch"
)

// hashKey returns a Redis key. It is hashed, so that it holds no text from a client.
func hashKey(kind, host, name string, network netip.Prefix, identity string) string {
	where, _ := network.MarshalText() // it never fails
	digest := sha256.Sum256(fmt.Appendf(nil, "%s\n%s\n%s\n%s", host, name, where, identity))
	return fmt.Sprintf("%s%s:%x", prefix, kind, digest[:16])
}

func clockKey(k store.Key) string {
	return hashKey("clock", k.Host, k.Name, k.Network, k.Identity.String())
}

func strikesKey(k store.Key) string { return hashKey("strikes", k.Host, k.Name, k.Network, "") }

var (
	//go:embed take.lua
	takeLua string
	//go:embed giveback.lua
	giveBackLua string
	//go:embed strikes.lua
	strikesLua string
	//go:embed bans.lua
	bansLua string
)

type scripts struct{ take, giveBack, strikes, bans *redis.Script }

// newScripts defines now, in microseconds, in each script. clock is Lua that returns what TIME does.
func newScripts(clock string) scripts {
	prelude := "local time = " + clock + `
local now = time[1] * 1000000 + time[2]
local function whole(number) return string.format('%.0f', number) end
`
	script := func(body string) *redis.Script { return redis.NewScript(prelude + body) }
	return scripts{script(takeLua), script(giveBackLua), script(strikesLua), script(bansLua)}
}
