package replay

import (
	"cmp"
	"slices"
	"time"

	"github.com/caddyrobots/caddy-robots/internal/policy"
)

const (
	// Few requests take longer than this, and so are logged further out of order.
	window = 10 * time.Minute
	// The most memory that waiting requests may hold.
	maxQueueBytes = 24 << 20
	requestBytes  = 200
	// Sorting a batch that is nearly in order costs less than a heap would.
	smallestBatch = 1024
)

// request is a bot's, on its way to be judged.
type request struct {
	policy.Request
	start   time.Time
	address string
	bytes   int64
	size    int
	status  int
}

// queue puts requests back in the order in which they began.
type queue struct {
	waiting []*request
	// latest is the latest time on a line; released is the start of the last request let out.
	latest, released time.Time
	bytes, sortAt    int
	// behind counts the lines in a row that are older than the window.
	behind int
}

// goesBack reports whether the log starts over, as where two were joined newest first. A line or two are only long downloads.
func (q *queue) goesBack(logged time.Time) bool {
	if q.behind++; q.latest.Sub(logged) <= window {
		q.behind = 0
	}
	return q.behind > 3
}

func (q *queue) add(logged time.Time, r *request, judge func(*request)) {
	if logged.After(q.latest) {
		q.latest = logged
	}
	if r.start.Before(q.released) {
		// Its turn can no longer be told, so it gets the benefit of the doubt.
		r.Paced = true
		judge(r)
		return
	}
	q.waiting = append(q.waiting, r)
	if q.bytes += r.size + requestBytes; len(q.waiting) >= q.sortAt || q.bytes > maxQueueBytes {
		certain := q.latest.Add(-window)
		q.release(judge, func(r *request) bool { return r.start.Before(certain) || q.bytes > maxQueueBytes*3/4 })
	}
}

func (q *queue) release(judge func(*request), isDue func(*request) bool) {
	slices.SortStableFunc(q.waiting, func(a, b *request) int { return cmp.Compare(a.start.UnixNano(), b.start.UnixNano()) })
	count := 0
	for ; count < len(q.waiting) && isDue(q.waiting[count]); count++ {
		r := q.waiting[count]
		q.released, q.bytes = r.start, q.bytes-r.size-requestBytes
		judge(r)
	}
	q.waiting = slices.Delete(q.waiting, 0, count)
	q.sortAt = 2*len(q.waiting) + smallestBatch
}

func (q *queue) drain(judge func(*request)) {
	q.release(judge, func(*request) bool { return true })
	*q = queue{}
}
