package redisstore

import (
	"time"

	"golang.org/x/time/rate"

	"github.com/caddyrobots/caddy-robots/internal/store"
)

const (
	mostLiveKeys = 100_000
	savedUp      = 60 * mostLiveKeys
)

// budget bounds the keys that one server keeps alive in the store. It is counted
// in seconds of a key's life, and made-up names cannot spend the catalogued ones'.
type budget struct{ catalogued, other *rate.Limiter }

func newBudget() budget {
	return budget{rate.NewLimiter(mostLiveKeys, savedUp), rate.NewLimiter(mostLiveKeys, savedUp)}
}

func (b budget) allows(now time.Time, key store.Key, life time.Duration) bool {
	limiter := b.other
	if key.Catalogued {
		limiter = b.catalogued
	}
	// One absurd delay must not spend it all.
	return limiter.AllowN(now, int(min(life, 24*time.Hour)/time.Second)+1)
}
