package redisstore

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/caddyrobots/caddy-robots/internal/store"
	"github.com/caddyrobots/caddy-robots/internal/store/redistest"
)

// The link and the timeout are four times 25 ms and 50 ms, so that a busy machine does not decide.
func TestADistantStoreDoesNotFlap(t *testing.T) {
	redis := redistest.Start(t)
	s := newServer(t, redis.Distant(100*time.Millisecond))
	s.timeout *= 4
	s.Start()
	defer s.Close()
	eventually(t, "it joins", s.isConnected)
	burst := func(name string, size int) {
		var all sync.WaitGroup
		for n := range size {
			all.Go(func() {
				asked := time.Now()
				equal(t, name+": granted", s.Take(asked, store.Key{Host: name, Name: fmt.Sprint(n)}, ten).Granted, true)
				equal(t, name+": waited too long", time.Since(asked) > s.timeout*3/2, false)
			})
		}
		all.Wait()
		equal(t, name+": failures", s.Failures.Load(), 0)
	}
	burst("first", 10)
	equal(t, "shared from the start", len(redis.Keys(t.Context(), prefix+"clock:*").Val()), 10)
	burst("more than the pool", 100)
	eventually(t, "the calls end", func() bool { return len(s.calls) == 0 })
	if t.Failed() {
		return
	}

	redis.Restart()
	eventually(t, "it rejoins", func() bool {
		return redis.Exists(t.Context(), epochKey).Val() == 1 && s.isConnected() && s.client.PoolStats().IdleConns >= defaultPoolSize-1
	})
	s.Failures.Store(0)
	burst("after a restart", 10)
}

func TestAStoreThatIsTooDistantIsNotJoined(t *testing.T) {
	s := newServer(t, redistest.Start(t).Distant(80*time.Millisecond))
	s.Start()
	defer s.Close()
	eventually(t, "it gives up", func() bool { return s.state.Load() == disconnected })
}
