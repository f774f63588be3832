package verify

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gaissmai/bart"

	"github.com/caddyrobots/caddy-robots/internal/origin"
)

const (
	fetchTimeout = 30 * time.Second
	retryAfter   = 5 * time.Minute
	// maxListAge is how long a list can show an impostor. An older one may lack new addresses.
	maxListAge = 48 * time.Hour
)

// rangeList is the addresses from one source.
type rangeList struct {
	source   string
	open     func(context.Context) (io.ReadCloser, error) // nil for a range written in the config
	tasks    *tasks
	interval time.Duration
	current  atomic.Pointer[ranges]
	nextLoad atomic.Int64 // Unix nanoseconds
}

type ranges struct {
	table  *bart.Lite
	loaded time.Time
}

// CheckSource returns an error unless source is a URL, a range or a possible file name.
func CheckSource(source string) error {
	if _, err := parseRange(source); err == nil {
		return nil
	}
	address, _, _ := strings.Cut(source, "/")
	if _, err := netip.ParseAddr(address); err == nil || strings.Trim(address, "0123456789.") == "" && strings.Count(address, ".") > 2 {
		return fmt.Errorf("bad range %q: expected one such as 192.0.2.0/24", source)
	}
	if u, err := url.Parse(source); strings.Contains(source, "://") && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		return fmt.Errorf("bad URL %q: expected one that starts with https:// or http://", source)
	}
	return nil
}

func newRangeList(source string, tasks *tasks) (*rangeList, error) {
	l := &rangeList{source: source, tasks: tasks}
	if prefix, err := parseRange(source); err == nil {
		l.set(time.Time{}, []netip.Prefix{prefix})
		return l, nil
	}
	if strings.Contains(source, "://") {
		l.open, l.interval = l.fetch, 24*time.Hour
		return l, nil
	}
	l.open, l.interval = func(context.Context) (io.ReadCloser, error) { return os.Open(source) }, 10*time.Second
	return l, l.load(tasks.ctx, time.Now())
}

func (l *rangeList) identify(now time.Time, ip netip.Addr) origin.Identity {
	r := l.current.Load() // first, so that the answer does not depend on how fast a load is
	if nextLoad := l.nextLoad.Load(); l.open != nil && now.UnixNano() >= nextLoad && l.nextLoad.CompareAndSwap(nextLoad, now.Add(min(retryAfter, l.interval)).UnixNano()) {
		l.tasks.start(func(ctx context.Context) error { return l.load(ctx, now) })
	}
	switch {
	case r == nil:
		return origin.Unknown
	case r.table.Contains(ip):
		return origin.Verified
	case l.open == nil || now.Sub(r.loaded) < maxListAge:
		return origin.Impostor
	}
	return origin.Unknown
}

// load reads the list again. On an error the last good list stays.
func (l *rangeList) load(ctx context.Context, now time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	var prefixes []netip.Prefix
	body, err := l.open(ctx)
	if err == nil {
		defer body.Close()
		prefixes, err = readRanges(body)
	}
	if err != nil {
		name := l.source
		if u, err := url.Parse(name); err == nil && u.User != nil {
			name = u.Redacted()
		}
		return fmt.Errorf("loading the ranges of %s: %w", name, err)
	}
	l.set(now, prefixes)
	l.nextLoad.Store(now.Add(l.interval).UnixNano())
	return nil
}

func (l *rangeList) set(now time.Time, prefixes []netip.Prefix) {
	table := new(bart.Lite)
	for _, prefix := range prefixes {
		table.Insert(prefix)
	}
	l.current.Store(&ranges{table, now})
}

func (l *rangeList) fetch(ctx context.Context) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, l.source, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "caddy-robots")
	request.Close = true // the next one is a day away
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		_ = response.Body.Close()
		return nil, fmt.Errorf("the answer has status %d", response.StatusCode)
	}
	return response.Body, nil
}
