package redisstore

import (
	"testing"
	"time"

	"github.com/caddyrobots/caddy-robots/internal/store/redistest"
)

func TestABotKnownToBeEarlyCostsNoRoundTrip(t *testing.T) {
	s := connect(t, redistest.Start(t))
	catchUp(s)
	s.Take(time.Now(), gptbot, ten)
	s.client = nil
	equal(t, "granted", s.Take(time.Now(), gptbot, ten).Granted, false)
}

func TestARequestThatAFrozenStoreReadsLateCostsNoTurn(t *testing.T) {
	redis := redistest.Start(t)
	s := connect(t, redis)
	catchUp(s)
	s.clockOffset.Add(-3 * s.timeout.Microseconds())
	equal(t, "granted", s.Take(time.Now(), gptbot, ten).Granted, true)
	equal(t, "charged", redis.Exists(t.Context(), clockKey(gptbot)).Val(), 0)
}
