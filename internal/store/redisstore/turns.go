package redisstore

import (
	"time"

	"github.com/caddyrobots/caddy-robots/internal/store"
)

// Take implements [store.Store]. A client that is known to be early costs no round trip.
func (s *Store) Take(now time.Time, key store.Key, pace store.Pace) store.Turn {
	if turn, settled := s.takeLocal(now, key, pace); settled {
		return turn
	}
	// Only one of several concurrent requests asks Redis. Its answer usually shows that the rest are early.
	var turn store.Turn
	name, asked, deadline := clockKey(key), false, time.Now().Add(s.timeout)
	_, _, _ = s.turns.Do(name, func() (any, error) {
		turn, asked = s.takeRemote(now, deadline, name, key, pace), true
		return nil, nil
	})
	if !asked {
		if turn, asked = s.takeLocal(now, key, pace); !asked {
			turn = s.takeRemote(now, deadline, name, key, pace)
		}
	}
	return turn
}

func (s *Store) takeLocal(now time.Time, key store.Key, pace store.Pace) (_ store.Turn, settled bool) {
	if !s.isConnected() {
		return s.Local.Take(now, key, pace), true
	}
	return s.Local.Early(now, key, pace)
}

func (s *Store) takeRemote(now, deadline time.Time, name string, key store.Key, pace store.Pace) store.Turn {
	if !s.budget.allows(now, key, pace.Delay) {
		return s.Local.Take(now, key, pace)
	}
	ask := func() ([]int64, error) {
		expected := s.clockOffset.Load() + time.Since(s.created).Microseconds()
		return s.ask(deadline, s.scripts.take, name, expected, 2*s.timeout.Microseconds(),
			pace.Delay.Microseconds(), pace.Credit().Microseconds(), pace.Tolerance().Microseconds(), pace.MaxWait.Microseconds())
	}
	reply, err := ask()
	if len(reply) == 1 {
		// The answer was in time, so the store's clock has stepped. This is what it shows now.
		s.clockOffset.Store(s.offsetOf(reply[0]))
		reply, err = ask()
	}
	if err != nil || len(reply) == 1 {
		return s.Local.Take(now, key, pace)
	}
	duration := func(i int) time.Duration { return time.Duration(reply[i]) * time.Microsecond }
	s.Local.Learn(key, now.Add(duration(2)), duration(3))
	return store.Turn{Granted: reply[0] == 1, Wait: duration(1)}
}

// GiveBack implements [store.Store]. It waits, as a client may follow a redirect to another server at once.
func (s *Store) GiveBack(key store.Key) {
	s.Local.GiveBack(key)
	if s.isConnected() {
		_, _ = s.ask(time.Now().Add(s.timeout), s.scripts.giveBack, clockKey(key)) // it reports a failure itself
	}
}
