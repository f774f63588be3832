package replay

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/caddyrobots/caddy-robots/internal/replay/accesslog"
)

// Log is one access log.
type Log struct {
	Name string
	io.Reader
}

// cursor is a log with its next entry.
type cursor struct {
	name   string
	reader *accesslog.Reader
	next   accesslog.Entry
}

// merge reads the logs together in order of time, as rotated logs are named newest first.
func (r *replay) merge(logs []Log) {
	var open []*cursor
	for _, log := range logs {
		reader, err := accesslog.NewReader(log)
		if err != nil {
			r.reportTruncated(log.Name, 0, err)
		} else if c := (&cursor{name: log.Name, reader: reader}); r.advance(c) {
			open = append(open, c)
		}
	}
	slices.SortStableFunc(open, func(a, b *cursor) int { return a.next.Logged.Compare(b.next.Logged) })
	for len(open) > 0 {
		if r.take(&open[0].next); !r.advance(open[0]) {
			open = open[1:]
		}
		for i := 1; i < len(open) && open[i].next.Logged.Before(open[i-1].next.Logged); i++ {
			open[i], open[i-1] = open[i-1], open[i]
		}
	}
}

func (r *replay) reportTruncated(name string, line int, err error) {
	r.Lines++
	r.Unreadable++
	r.Faults = append(r.Faults, fmt.Sprintf("%s: nothing after line %d can be read: %v", name, line, err))
}

// advance reads on to the next entry, and returns false at the end of the log.
func (r *replay) advance(c *cursor) bool {
	for {
		var err error
		if c.next, err = c.reader.Read(); err == nil {
			r.Lines++
			return true
		}
		if _, isLineError := errors.AsType[accesslog.LineError](err); !isLineError {
			if !errors.Is(err, io.EOF) {
				r.reportTruncated(c.name, c.reader.Number, err)
			}
			return false
		}
		if r.Lines++; errors.Is(err, accesslog.ErrNoRequest) {
			r.Skipped++
			continue
		}
		if errors.Is(err, accesslog.ErrNoAgent) {
			r.withoutAgent++
		}
		if r.Unreadable++; r.Unreadable <= mostNamed {
			r.Faults = append(r.Faults, fmt.Sprintf("%s:%d: %v", c.name, c.reader.Number, err))
		}
	}
}
