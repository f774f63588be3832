package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/caddyrobots/caddy-robots/internal/syntax"
)

// maxListed is how many names a block list can have.
const maxListed = 5000

// listedName is what a list may add: a product's name, with nothing that could start another line or a comment.
var listedName = regexp.MustCompile(`^(\*|[[:alnum:]][\w .!'+&@-]{0,63})$`)

// ParseList returns the names that a robots.txt shuts out wholly, one on a line.
// Those that are no listedName are among them, so that the owner can be told that they are left out.
func ParseList(body []byte) (string, error) {
	var names []string
	closed, opened := map[string]bool{}, map[string]bool{}
	for section := range syntax.Sections(syntax.Decode(body)) {
		closes := slices.ContainsFunc(section.Members, func(l syntax.Line) bool {
			return l.Field == syntax.Disallow && (l.Value == "/" || l.Value == "/*" || l.Value == "*")
		})
		opens := slices.ContainsFunc(section.Members, func(l syntax.Line) bool { return l.Field == syntax.Allow && l.Value != "" && l.Value != "/robots.txt" })
		for _, line := range section.Agents {
			name := syntax.Name(line.Value)
			if opened[name] = opened[name] || opens; closes && !closed[name] && name != "" {
				closed[name] = true
				// In its own case, where that is as long.
				if spelled := line.Value[:min(len(name), len(line.Value))]; strings.EqualFold(spelled, name) {
					name = spelled
				}
				names = append(names, name)
			}
		}
	}
	switch names = slices.DeleteFunc(names, func(name string) bool { return opened[strings.ToLower(name)] }); {
	case !slices.ContainsFunc(names, listedName.MatchString):
		return "", errors.New(`it shuts out nobody: expected a robots.txt with User-agent lines and "Disallow: /"`)
	case len(names) > maxListed:
		return "", fmt.Errorf("it has %d names: expected at most %d", len(names), maxListed)
	}
	for i, name := range names {
		names[i] = strings.ToValidUTF8(syntax.Clip(name), "?")
	}
	return strings.Join(names, "\n") + "\n", nil
}

// IsURL tells a list at a URL from one on disk.
func IsURL(source string) bool { return strings.Contains(source, "://") }

// CheckList returns an error for a source that can be no list's.
func CheckList(source string) error {
	if u, err := url.Parse(source); IsURL(source) && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		return errors.New("bad block_list: expected a file, or a URL that starts with https:// or http://")
	}
	return nil
}

var errNoList = errors.New("there is no such list")

// ReadList returns the names of the list in a file or at a URL.
func ReadList(ctx context.Context, source string) (string, error) {
	read := func() ([]byte, error) { return ReadFile(source) }
	if IsURL(source) {
		read = func() ([]byte, error) { return download(ctx, source) }
	}
	body, err := read()
	if errors.Is(err, ErrMissing) {
		// Its text is about a site's own file.
		return "", fmt.Errorf("%w%s", errNoList, strings.TrimPrefix(err.Error(), ErrMissing.Error()))
	} else if err != nil {
		return "", err
	}
	return ParseList(body)
}

// download fetches a URL with the limits of a site's own robots.txt.
func download(ctx context.Context, source string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, LoadTimeout)
	defer cancel()
	start, err := url.Parse(source)
	if err != nil {
		return nil, CheckList(source)
	}
	return Fetch(ctx, start, func(ctx context.Context, w *Response, target *url.URL) error {
		request := (&http.Request{URL: target, Header: http.Header{"User-Agent": {"caddy-robots"}}, Close: true}).WithContext(ctx)
		if password, has := start.User.Password(); has && target.Scheme == start.Scheme {
			request.SetBasicAuth(start.User.Username(), password)
		}
		response, err := http.DefaultTransport.RoundTrip(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		w.header = response.Header
		w.WriteHeader(response.StatusCode)
		_, err = io.Copy(w, response.Body)
		return err
	})
}

// List is a block list that keeps itself current. It is safe for concurrent use.
type List struct {
	source string
	names  atomic.Pointer[string]
	// version is a hash of the names.
	version atomic.Uint64
	copies  *Copies
	report  func(error)

	starting sync.Once
	stop     context.CancelFunc
	ctx      context.Context
}

// NewList returns a list. It reads one on disk now, and starts one at a URL from its last good copy.
// Report is told of each load that changes the list, with nil, and of each new failure.
func NewList(source string, copies *Copies, report func(error)) (*List, error) {
	l := &List{source: source, copies: copies, report: report}
	l.ctx, l.stop = context.WithCancel(context.Background())
	if l.set(copies.get(source)); !IsURL(source) {
		// A path that is wrong is the owner's mistake. What the file holds may be a stranger's, and stops nothing.
		if err := l.load(); errors.Is(err, errNoList) {
			return nil, fmt.Errorf("there is no file %s", source)
		}
	}
	return l, nil
}

// Start begins to read the list again: a file each second, a URL now and then daily. Later calls do nothing.
func (l *List) Start() { l.starting.Do(func() { go l.run() }) }

// Close ends that.
func (l *List) Close() { l.stop() }

func (l *List) run() {
	var failure string
	for failures := 0; l.ctx.Err() == nil; {
		err, pause := l.load(), 24*time.Hour
		if err == nil {
			failures = 0
		} else if failures++; err.Error() != failure && l.ctx.Err() == nil {
			l.report(err)
		}
		switch failure = fmt.Sprint(err); {
		case !IsURL(l.source):
			pause = time.Second
		case err != nil:
			pause = min(time.Second<<min(2*failures, 12), time.Hour)
		}
		select {
		case <-time.After(pause):
		case <-l.ctx.Done():
		}
	}
}

// load keeps the last good names unless the new ones are good.
func (l *List) load() error {
	names, err := ReadList(l.ctx, l.source)
	if err == nil && names != *l.names.Load() {
		if l.set(names); IsURL(l.source) {
			l.copies.put(l.source, names)
		}
		l.report(nil)
	}
	return err
}

func (l *List) set(names string) {
	l.names.Store(&names)
	l.version.Store(xxhash.Sum64String(names))
}
