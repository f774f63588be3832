package store

import "time"

// Limit is how many strikes, in how long, earn a ban.
type Limit struct {
	After  int
	Within time.Duration
}

// Strikes close together share a bucket, which expires with its first. So a
// tally is small whatever the limit, and errs on the side of the client.
const buckets = 16

type bucket struct {
	start int64 // from steady
	count int
}

type tally []bucket

// add returns the tally after a strike. One that reaches the limit starts afresh.
func (t tally) add(now int64, limit Limit) (_ tally, reached bool) {
	for len(t) > 0 && now-t[0].start >= int64(limit.Within) {
		t = t[1:]
	}
	if last := len(t) - 1; last >= 0 && now-t[last].start < int64(limit.Within)/buckets {
		t[last].count++
	} else {
		t = append(t, bucket{now, 1})
	}
	total := 0
	for _, b := range t {
		total += b.count
	}
	if total >= limit.After {
		return nil, true
	}
	return t, false
}
