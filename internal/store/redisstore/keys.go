package redisstore

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"net/netip"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/time/rate"

	"github.com/caddyrobots/caddy-robots/internal/store"
)

// Keys and their values are a stored format: see docs/several-servers.md before changing one.
const (
	prefix     = "robots:v1:"
	indexKey   = prefix + "bans"
	epochKey   = prefix + "epoch"
	signingKey = prefix + "secret"
	timeKey    = prefix + "time"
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

const (
	maxLiveKeys = 100_000
	budgetBurst = 60 * maxLiveKeys
)

// budget bounds the keys that one server keeps alive in the store. It is counted
// in seconds of a key's life, and catalogued bots have their own, which made-up names cannot use up.
type budget struct{ catalogued, other *rate.Limiter }

func (b budget) allows(now time.Time, key store.Key, life time.Duration) bool {
	limiter := b.other
	if key.Catalogued {
		limiter = b.catalogued
	}
	// One absurd delay must not spend it all.
	return limiter.AllowN(now, int(min(life, 24*time.Hour)/time.Second)+1)
}

//go:embed *.lua
var luaFiles embed.FS

type scripts struct{ take, giveBack, strikes, bans, secret *redis.Script }

// newScripts defines now, in microseconds, in each script. clock is Lua that returns what TIME does.
func newScripts(clock string) scripts {
	prelude := "local time = " + clock + `
local now = time[1] * 1000000 + time[2]
local function whole(number) return string.format('%.0f', number) end
`
	read := func(name string) string {
		body, _ := luaFiles.ReadFile(name) // it is embedded
		return string(body)
	}
	script := func(body string) *redis.Script { return redis.NewScript(prelude + body) }
	steps := read("time.lua")
	return scripts{
		take: script(steps + read("take.lua")), giveBack: script(read("giveback.lua")), strikes: script(read("strikes.lua")),
		bans: script(steps + read("bans.lua")), secret: script(read("secret.lua")),
	}
}
