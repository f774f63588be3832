package redisstore

import (
	"fmt"
	"testing"
	"time"

	"github.com/caddyrobots/caddy-robots/internal/store"
	"github.com/caddyrobots/caddy-robots/internal/store/redistest"
)

func TestAFloodOfNamesIsBoundedAndSparesTheCatalogued(t *testing.T) {
	redis := redistest.Start(t)
	s, now, day := connect(t, redis), time.Now(), store.Pace{Delay: 24 * time.Hour, Burst: 1}
	catchUp(s)
	for n := range 200 {
		key := store.Key{Name: fmt.Sprint(n)}
		equal(t, "turns", s.Take(now, key, day).Granted && !s.Take(now, key, day).Granted, true)
	}
	equal(t, "keys", len(redis.Keys(t.Context(), prefix+"clock:*").Val()), budgetBurst/86401)
	s.Take(now, gptbot, day)
	equal(t, "the catalogued bot's clock", redis.Exists(t.Context(), clockKey(gptbot)).Val(), 1)
}
