//go:build unix

package redisstore

import (
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/caddyrobots/caddy-robots/internal/store"
	"github.com/caddyrobots/caddy-robots/internal/store/redistest"
)

// BenchmarkTurn reports the latency that the store adds to a paced bot's request.
func BenchmarkTurn(b *testing.B) {
	onTime := store.Pace{Delay: time.Microsecond, Burst: 1000}
	for _, c := range []struct {
		name   string
		pace   store.Pace
		frozen bool
	}{{"healthy", onTime, false}, {"known early", store.Pace{Delay: time.Hour, Burst: 1}, false}, {"frozen", onTime, true}} {
		b.Run(c.name, func(b *testing.B) {
			redis := redistest.Start(b)
			s := newServer(b, redis.URL)
			s.Start()
			defer s.Close()
			for !s.isConnected() {
				time.Sleep(time.Millisecond)
			}
			if c.frozen {
				redis.Signal(syscall.SIGSTOP)
			}
			var took []time.Duration
			for b.Loop() {
				start := time.Now()
				s.Take(start, gptbot, c.pace)
				took = append(took, time.Since(start))
			}
			slices.Sort(took)
			b.ReportMetric(float64(took[len(took)/2]), "median-ns")
			b.ReportMetric(float64(took[len(took)*99/100]), "p99-ns")
			b.ReportMetric(float64(took[len(took)-1]), "max-ns")
		})
	}
}
