package robots

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrobots/caddy-robots/internal/ban"
	"github.com/caddyrobots/caddy-robots/internal/grace"
	"github.com/caddyrobots/caddy-robots/internal/policy"
	"github.com/caddyrobots/caddy-robots/robotstxt"
)

// Header values that all refusals share, as Caddy shares that of Server.
var (
	noStore     = []string{"no-store"}
	fiveMinutes = []string{"max-age=300"}
	plainText   = []string{"text/plain; charset=utf-8"}
)

// serveFile answers a request for /robots.txt, or leaves it to the site if there is no file.
func (h *Handler) serveFile(w http.ResponseWriter, v *visit, next caddyhttp.Handler) error {
	if !v.Reads() || v.isSubrequest && h.files.fromSite() {
		return next.ServeHTTP(w, v.http)
	}
	file := h.files.get(v, forServing)
	if file == nil {
		h.observeRules(v, grace.NoRules) // a file that comes later is a change
		return next.ServeHTTP(w, v.http)
	}
	h.decide(v, file)

	header := w.Header()
	header["Content-Type"] = plainText
	header.Set("X-Content-Type-Options", "nosniff")
	setCacheControl(w, fiveMinutes)
	header.Set("Etag", file.ETag)
	http.ServeContent(w, v.http, "", time.Time{}, bytes.NewReader(file.Body))
	return nil
}

func (h *Handler) addRobotsTag(header http.Header, v *visit) {
	if file := h.files.get(v, forPerson); file != nil && len(v.Target) <= policy.MaxURL {
		for _, value := range file.Tags.For(robotstxt.NewURL(v.Target)) {
			if !slices.Contains(header["X-Robots-Tag"], value) {
				header.Add("X-Robots-Tag", value)
			}
		}
	}
}

// refuse answers a request that may not reach the site, as its decision says.
func (h *Handler) refuse(w http.ResponseWriter, v *visit) error {
	d := &v.decision
	forbidCaching(w)
	header := w.Header()
	if d.Verdict == policy.TooFast {
		header["Retry-After"] = []string{strconv.Itoa(max(1, int((d.Wait+time.Second-1)/time.Second)))}
	}

	switch d.Action.Kind {
	case policy.Abort:
		panic(http.ErrAbortHandler)
	case policy.Error:
		forbidSharedCaching(header) // handle_errors has writers of its own
		return caddyhttp.Error(d.Action.Status, errors.New(string(bytes.TrimSpace(d.Explain()))))
	case policy.ShowPage:
		header.Set("Content-Type", "text/html; charset=utf-8")
		header.Set("Content-Security-Policy", ban.PagePolicy)
		w.WriteHeader(d.Action.Status)
		_ = d.Ban.WritePage(w, policy.ButtonTarget(v.Target, d.Ban.Token(v.now(), v.ClientIP()))) // the client has gone
		return nil
	}
	text := d.Explain()
	header["Content-Type"] = plainText
	w.WriteHeader(d.Action.Status)
	if d.Action.Kind == policy.Tarpit && h.state.tarpits.take() {
		defer h.state.tarpits.release()
		text = h.drip(w, v, text)
	}
	_, _ = w.Write(text) //nolint:gosec // plain text, and none of it the client's
	return nil
}

// drip spends the tarpit's duration on writing the start of text, and returns the rest.
func (h *Handler) drip(w http.ResponseWriter, v *visit, text []byte) []byte {
	const drops = 20 // every refusal has more bytes
	controller := http.NewResponseController(w)
	for range drops {
		_, err := w.Write(text[:1]) //nolint:gosec // as in refuse
		text = text[1:]
		if err != nil || controller.Flush() != nil || !h.sleep(v, v.decision.Action.Duration/drops) {
			break
		}
	}
	return text
}

// redirect sends a browser on to its page, once the other servers know that its ban is lifted.
func (h *Handler) redirect(w http.ResponseWriter, v *visit) error {
	h.sleep(v, v.decision.Wait)
	forbidCaching(w)
	w.Header().Set("Location", v.decision.Redirect)
	w.WriteHeader(http.StatusSeeOther)
	return nil
}

// hold keeps a request until its turn. If it cannot, the request is too fast after all.
func (h *Handler) hold(v *visit) bool {
	due := time.Now().Add(v.decision.Wait)
	if h.state.held.take() {
		defer h.state.held.release()
		if h.sleep(v, v.decision.Wait) {
			return true
		}
	}
	h.engine.CancelWait(&v.decision, time.Until(due))
	return false
}

// sleep returns false at once if the client hangs up, or Caddy reloads or stops.
func (h *Handler) sleep(v *visit, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-v.http.Context().Done():
	case <-h.stopping:
	}
	return false
}

// slots counts the requests that are being kept open, over all sites.
type slots struct{ taken atomic.Int32 }

const maxSlots = 1000

func (s *slots) take() bool {
	if s.taken.Add(1) > maxSlots {
		s.release()
		return false
	}
	return true
}

func (s *slots) release() { s.taken.Add(-1) }

// statusWatcher reports the status of the site's answer before it leaves.
type statusWatcher struct {
	caddyhttp.ResponseWriterWrapper
	onStatus func(int)
}

func watchStatus(w http.ResponseWriter, onStatus func(int)) http.ResponseWriter {
	return &statusWatcher{caddyhttp.ResponseWriterWrapper{ResponseWriter: w}, onStatus}
}

func (w *statusWatcher) WriteHeader(status int) {
	if w.onStatus != nil && status >= http.StatusOK {
		w.onStatus(status)
		w.onStatus = nil
	}
	w.ResponseWriterWrapper.WriteHeader(status)
}

// forbidCaching keeps every cache from storing the answer.
func forbidCaching(w http.ResponseWriter) {
	if certain := setCacheControl(w, noStore); !certain {
		forbidSharedCaching(w.Header())
	}
}

// forbidSharedCaching is for where Cache-Control may yet be overwritten.
func forbidSharedCaching(header http.Header) {
	header["Vary"], header["Cdn-Cache-Control"] = []string{"*"}, noStore
}

// setCacheControl sets that header, and reports whether nothing above this handler can overwrite it.
//
// A deferred header directive lies above when robots stands inside handle or route. Its other
// headers must still be sent, so the value is set again beneath it. Caddy has no interface
// for this: its writers are known by their package.
func setCacheControl(w http.ResponseWriter, value []string) (certain bool) {
	const caddyHTTP = "github.com/caddyserver/caddy/v2/modules/caddyhttp"
	w.Header()["Cache-Control"], certain = value, true
	for {
		writer := reflect.Indirect(reflect.ValueOf(w))
		from := writer.Type().PkgPath()
		wrapper, wraps := w.(interface{ Unwrap() http.ResponseWriter })
		if !wraps {
			return certain && (from == "net/http" || strings.HasPrefix(from, "golang.org/x/net/") || strings.HasPrefix(from, "github.com/quic-go/"))
		}
		inner := wrapper.Unwrap()
		if from == caddyHTTP+"/headers" && writer.Kind() == reflect.Struct {
			if field := writer.FieldByName("ResponseWriter"); field.CanSet() {
				field.Set(reflect.ValueOf(watchStatus(inner, func(int) { inner.Header()["Cache-Control"] = value })))
			}
		}
		w, certain = inner, certain && (from == caddyHTTP || from == caddyHTTP+"/encode")
	}
}

// Interface guard: sendfile must survive the wrapping.
var _ io.ReaderFrom = (*statusWatcher)(nil)
