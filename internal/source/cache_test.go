package source

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestASlowDiskHoldsPeopleForOneMoment(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache := &Cache{Compiler: NewCompiler(Additions{}, func(_, _ string) {}), Refresh: time.Second, Failures: new(atomic.Int64)}
		slow := func() Load {
			return func(context.Context) ([]byte, error) { time.Sleep(time.Second); return nil, nil }
		}
		start := time.Now()
		for range 3 {
			cache.Get(t.Context(), time.Now(), "robots.txt", WaitBriefly, slow)
		}
		if waited := time.Since(start); waited != briefWait {
			t.Errorf("waited %s", waited)
		}
		time.Sleep(time.Second)
	})
}
