package redisstore

import (
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caddyrobots/caddy-robots/internal/ban"
	"github.com/caddyrobots/caddy-robots/internal/store"
	"github.com/caddyrobots/caddy-robots/internal/store/redistest"
)

// server is a store whose background work the test does by hand.
type server struct {
	*Store
	t testing.TB
}

func newServer(t testing.TB, url string) server {
	t.Helper()
	options, err := ParseURL(url)
	must(t, err)
	return server{New(Config{Options: options, Local: store.NewMemory(1000), Bans: ban.NewList(10_000), Report: func(error) {}, Failures: new(atomic.Int64)}), t}
}

func connect(t testing.TB, redis *redistest.Server) server {
	t.Helper()
	s := newServer(t, redis.URL)
	s.client, s.patience = redis.Client, time.Minute
	s.Bans.Watch(s.noteBan)
	return s
}

func catchUp(servers ...server) {
	for _, s := range servers {
		for more := true; more; {
			var err error
			more, err = s.sync()
			must(s.t, err)
		}
	}
}

func (s server) ban(bot, reason string) ban.Subject {
	return s.Bans.Impose(time.Now(), ban.Ban{Subject: ban.Subject{Host: "example.org", Bot: bot}, Reason: reason}, ban.Term{First: time.Hour, Max: time.Hour}).Subject
}

func (s server) banned() string {
	var bots []string
	for _, b := range s.Bans.InForce(time.Now()) {
		bots = append(bots, b.Bot)
	}
	slices.Sort(bots)
	return strings.Join(bots, " ")
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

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
		away.feed = newFeed() // as after a restart, with its bans from disk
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
		equal(t, "the second's bans", second.Bans.Len(), 1001)
		equal(t, "a newcomer's bans", newcomer.Bans.Len(), 1001)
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

func TestNoServerRejoinsAStoreThatTakesNoWrites(t *testing.T) {
	redis := redistest.Start(t)
	s := connect(t, redis)
	catchUp(s)
	must(t, redis.ConfigSet(t.Context(), "min-replicas-to-write", "1").Err())
	equal(t, "granted", s.Take(time.Now(), gptbot, ten).Granted, true)
	_, err := s.sync()
	equal(t, "joined", s.isJoined() || err == nil, false)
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

func TestAFloodOfNamesIsBoundedAndSparesTheCatalogued(t *testing.T) {
	redis := redistest.Start(t)
	s, now, day := connect(t, redis), time.Now(), store.Pace{Delay: 24 * time.Hour, Burst: 1}
	catchUp(s)
	for n := range 200 {
		key := store.Key{Name: fmt.Sprint(n)}
		equal(t, "turns", s.Take(now, key, day).Granted && !s.Take(now, key, day).Granted, true)
	}
	equal(t, "keys", len(redis.Keys(t.Context(), prefix+"clock:*").Val()), savedUp/86401)
	s.Take(now, gptbot, day)
	equal(t, "the catalogued bot's clock", redis.Exists(t.Context(), clockKey(gptbot)).Val(), 1)
}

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
	s.clockOffset.Add(-3 * s.patience.Microseconds())
	equal(t, "granted", s.Take(time.Now(), gptbot, ten).Granted, true)
	equal(t, "charged", redis.Exists(t.Context(), clockKey(gptbot)).Val(), 0)
}

// The names of keys and fields are written out: a later release must go on reading them.
func TestVersion1OpensWholeAndEveryKeyExpires(t *testing.T) {
	redis, ctx := redistest.Start(t), t.Context()
	const record = `{"host":"example.org","bot":"gptbot","network":"192.0.2.1/32","since":"2026-01-01T00:00:00Z","until":"2126-01-01T00:00:00Z",` +
		`"forget":"2126-01-02T00:00:00Z","updated":"2026-01-01T00:00:00Z","reason":"trap","count":2}`
	const banKey, clock, strikes = "robots:v1:ban:d2e83d640b870adac9047bee76fe0cc5", "robots:v1:clock:9864cf1166ab35b2b50e333d1d432fc4", "robots:v1:strikes:b46032217b25b13dbabdd1c346d1dfb4"
	now := time.Now().UnixMicro()
	redis.HSet(ctx, banKey, "updated", "1767225600000000000", "record", record)
	redis.Do(ctx, "ZADD", "robots:v1:bans", 1, banKey)
	redis.HSet(ctx, clock, "due", now+time.Hour.Microseconds(), "delay", time.Hour.Microseconds())
	redis.HSet(ctx, strikes, now, 9)

	s, reached, limit := connect(t, redis), false, store.Limit{After: 10, Within: time.Hour}
	catchUp(s)
	subject := ban.Subject{Host: "example.org", Bot: "gptbot", Network: netip.MustParsePrefix("192.0.2.1/32")}
	equal(t, "count", s.Bans.Find(time.Now(), subject).Count, 2)
	equal(t, "granted", s.Take(time.Now(), gptbot, store.Pace{Delay: time.Hour, Burst: 1}).Granted, false)
	s.Strike(time.Now(), gptbot, limit, func() { reached = true })
	catchUp(s)
	equal(t, "the tenth strike", reached, true)

	must(t, redis.FlushAll(ctx).Err())
	s.Take(time.Now(), gptbot, ten)
	s.Strike(time.Now(), gptbot, limit, func() {})
	catchUp(s)
	keys := redis.Keys(ctx, "*").Val()
	slices.Sort(keys)
	equal(t, "keys", fmt.Sprint(keys), fmt.Sprint([]string{banKey, "robots:v1:bans", clock, "robots:v1:epoch", strikes}))
	for _, key := range keys {
		equal(t, key+" expires", redis.PTTL(ctx, key).Val() > 0, true)
	}
}

func TestAServersErrorLosesThePassword(t *testing.T) {
	equal(t, "error", withoutPassword(fmt.Errorf("ERR unknown command 'AUTH' 'hunter2': %w", os.ErrInvalid), "hunter2").Error(),
		"ERR unknown command 'AUTH' 'xxxxx': invalid argument")
}
