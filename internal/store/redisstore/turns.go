package redisstore

import (
	"context"
	"fmt"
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
	name, asked := clockKey(key), false
	_, _, _ = s.turns.Do(name, func() (any, error) {
		turn, asked = s.takeRemote(now, name, key, pace), true
		return nil, nil
	})
	if !asked {
		if turn, asked = s.takeLocal(now, key, pace); !asked {
			turn = s.takeRemote(now, name, key, pace)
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

func (s *Store) takeRemote(now time.Time, name string, key store.Key, pace store.Pace) store.Turn {
	if !s.budget.allows(now, key, pace.Delay) {
		return s.Local.Take(now, key, pace)
	}
	ctx, cancel := context.WithTimeout(context.Background(), s.timeout)
	defer cancel()
	expiry := s.clockOffset.Load() + (time.Since(s.created) + 2*s.timeout).Microseconds()
	reply, err := s.scripts.take.Run(ctx, s.client, []string{name},
		expiry, pace.Delay.Microseconds(), pace.Credit().Microseconds(), pace.Tolerance().Microseconds(), pace.MaxWait.Microseconds()).Int64Slice()
	if err != nil {
		s.fail(fmt.Errorf("asking for a turn, within 50 ms: %w", err))
		return s.Local.Take(now, key, pace)
	}
	duration := func(i int) time.Duration { return time.Duration(reply[i]) * time.Microsecond }
	s.Local.Learn(key, now.Add(duration(2)), duration(3))
	return store.Turn{Granted: reply[0] == 1, Wait: duration(1)}
}

// GiveBack implements [store.Store]. It waits, as a client may follow a redirect to another server at once.
func (s *Store) GiveBack(key store.Key) {
	s.Local.GiveBack(key)
	if !s.isConnected() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), s.timeout)
	defer cancel()
	if err := s.scripts.giveBack.Run(ctx, s.client, []string{clockKey(key)}).Err(); err != nil {
		s.fail(fmt.Errorf("giving a turn back, within 50 ms: %w", err))
	}
}
