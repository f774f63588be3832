package redisstore

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/caddyrobots/caddy-robots/internal/ban"
	"github.com/caddyrobots/caddy-robots/internal/store/redistest"
)

func TestAServerThatWasAwayUndoesNoUnban(t *testing.T) {
	for _, emptied := range []bool{false, true} {
		redis := redistest.Start(t)
		here, away := connect(t, redis), connect(t, redis)
		subject := here.ban("a", ban.ForTrap)
		catchUp(here, away)
		equal(t, "before", away.banned(), "a")
		here.Bans.Lift(time.Now(), subject, true)
		catchUp(here)
		if emptied {
			must(t, redis.FlushAll(t.Context()).Err())
		}
		away.syncState = newSyncState() // as after a restart, with its bans from disk
		away.ban("b", ban.ForTrap)
		catchUp(away, here, away)
		equal(t, "here", here.banned(), "b")
		equal(t, "away", away.banned(), "b")
	}
}

func TestAStoreThatLostDataIsFilledAgain(t *testing.T) {
	for _, lost := range [][]any{{"FLUSHALL"}, {"DEL", indexKey}, {"ZREMRANGEBYRANK", indexKey, 500, -1}} {
		redis := redistest.Start(t)
		first, second := connect(t, redis), connect(t, redis)
		for n := range 1000 {
			first.ban(fmt.Sprint(n), ban.ForTrap)
		}
		catchUp(first, second)
		must(t, redis.Do(t.Context(), lost...).Err())
		first.ban("meanwhile", ban.ForTrap)
		newcomer := connect(t, redis)
		catchUp(first, second, newcomer)
		equal(t, "the second's bans", len(second.Bans.Records(time.Now())), 1001)
		equal(t, "a newcomer's bans", len(newcomer.Bans.Records(time.Now())), 1001)
	}
}

func TestAStoreBackFromASnapshotIsFilledAgain(t *testing.T) {
	redis := redistest.Start(t)
	first, newcomer := connect(t, redis), connect(t, redis)
	first.ban("saved", ban.ForTrap)
	catchUp(first)
	must(t, redis.Save(t.Context()).Err())
	first.ban("lost", ban.ForTrap)
	catchUp(first)
	redis.Restart()
	newcomer.ban("new", ban.ForTrap)
	catchUp(newcomer, first, newcomer)
	equal(t, "the first's", first.banned(), "lost new saved")
	equal(t, "the newcomer's", newcomer.banned(), "lost new saved")
	equal(t, "the epoch is evicted last", redis.PTTL(t.Context(), epochKey).Val() > redis.PTTL(t.Context(), indexKey).Val(), true)
}

func TestAFloodOfBansIsBoundedAndSparesTheOwners(t *testing.T) {
	redis := redistest.Start(t)
	s, newcomer := connect(t, redis), connect(t, redis)
	s.Bans.SetLimit(3)
	s.ban("owners", ban.ByHand)
	for n := range 10 {
		s.ban(fmt.Sprint(n), ban.ForTrap)
		catchUp(s)
	}
	catchUp(newcomer)
	if got := newcomer.banned(); !strings.HasSuffix(got, "9 owners") || len(got) > len("7 8 9 owners") {
		t.Errorf("got %q", got)
	}
}
