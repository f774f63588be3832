package redisstore

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strconv"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/caddyrobots/caddy-robots/internal/ban"
	"github.com/caddyrobots/caddy-robots/internal/store"
)

// Past this, sending the whole list is as cheap.
const mostPending = 100_000

// outbox holds the changes that this server has made, until the store has them.
type outbox struct {
	mu         sync.Mutex
	pending    []*ban.Ban
	overflowed bool
}

// feed is how far this server has come. Only the goroutine that syncs uses it.
type feed struct {
	epoch, cursor string
	// unsent is the batch that is being sent; backlog, the rest of the whole list when that is.
	unsent, backlog []*ban.Ban
	mustResend      bool
	// resends keeps a store that goes on losing data from being sent the whole list without pause.
	resends *rate.Limiter
}

func newFeed() feed { return feed{resends: rate.NewLimiter(rate.Every(time.Minute), 5)} }

func (s *Store) noteBan(c ban.Change) {
	if !c.Own {
		// The strikes that this server saw went towards that ban.
		s.Local.Forgive(store.Key{Host: c.Host, Name: c.Bot, Network: c.Network, Catalogued: !c.Unlisted})
		return
	}
	s.outbox.mu.Lock()
	defer s.outbox.mu.Unlock()
	if len(s.outbox.pending) < mostPending {
		s.outbox.pending = append(s.outbox.pending, c.Ban)
	} else {
		s.outbox.overflowed = true
	}
	s.wakeUp()
}

// fillBatch puts new changes before the backlog, and reports whether any must wait for the next batch.
func (s *Store) fillBatch() (more bool) {
	f, o := &s.feed, &s.outbox
	take := func(from *[]*ban.Ban) {
		n := min(len(*from), batchSize-len(f.unsent))
		if f.unsent, *from = append(f.unsent, (*from)[:n]...), (*from)[n:]; len(*from) == 0 {
			*from = nil
		}
		more = more || *from != nil
	}
	o.mu.Lock()
	take(&o.pending)
	f.mustResend, o.overflowed = f.mustResend || o.overflowed, false
	o.mu.Unlock()
	if f.mustResend && f.backlog == nil && f.resends.Allow() {
		f.backlog, f.mustResend = s.Bans.Records(time.Now()), false
	}
	take(&f.backlog)
	return more
}

// exchangeBans sends a batch and reads one. The latest version of a record holds
// on both sides, so neither order nor repetition matters.
func (s *Store) exchangeBans(ctx context.Context) (more bool, err error) {
	f := &s.feed
	more = s.fillBatch()
	keys := []string{indexKey, epochKey}
	args := []string{f.epoch, rand.Text(), "0" + f.cursor, strconv.Itoa(2 * batchSize), strconv.Itoa(s.Bans.Limit()), strconv.FormatBool(!s.isJoined())}
	for _, b := range f.unsent {
		record, err := json.Marshal(b) //nolint:gosec // the button must work on every server
		if life := time.Until(b.Forget).Milliseconds(); life > 0 && err == nil {
			keys = append(keys, keyOf("ban", b.Host, b.Bot, b.Network, ""))
			args = append(args, fmt.Sprintf("%019d", b.Updated.UnixNano()), strconv.FormatInt(life, 10), string(record))
		}
	}
	asked := time.Now()
	reply, err := s.scripts.bans.Run(ctx, s.client, keys, args).StringSlice()
	if err != nil {
		return false, fmt.Errorf("sharing bans: %w", err)
	}
	storeTime, _ := strconv.ParseInt(reply[0], 10, 64) // the script's own number
	epoch, cursor, last, records := reply[1], reply[2], reply[3], reply[4:]
	s.heard(asked, storeTime)

	if epoch != f.epoch {
		f.mustResend, more = true, true
	}
	f.epoch, f.cursor, f.unsent = epoch, cursor, nil
	for _, record := range records {
		if b, err := ban.Decode([]byte(record)); err == nil { // it is empty once it has expired
			s.Bans.Merge(time.Now(), b)
		}
	}
	return more || len(records) > 0 && cursor != last, nil
}
