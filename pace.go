package robots

import (
	"io"
	"net/http"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrobots/caddy-robots/internal/origin"
	"github.com/caddyrobots/caddy-robots/internal/policy"
)

// awaitTurn holds the request until its turn. If it cannot, the request is too fast after all.
func (v *visit) awaitTurn() bool {
	h, d := v.handler, &v.decision
	due := time.Now().Add(d.Wait)
	if h.state.held.take() {
		defer h.state.held.release()
		if v.sleep(d.Wait) {
			return true
		}
	}
	h.engine.Store.GiveBack(*d.Clock)
	d.Verdict, d.Wait, d.Clock = policy.TooFast, time.Until(due), nil
	return false
}

// sleep returns false at once if the client hangs up, or Caddy reloads or stops.
func (v *visit) sleep(duration time.Duration) bool {
	timer := time.NewTimer(duration)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-v.http.Context().Done():
	case <-v.handler.stopping:
	}
	return false
}

// redirectWatcher acts before a redirect leaves, as the client follows it at once.
type redirectWatcher struct {
	caddyhttp.ResponseWriterWrapper
	onRedirect func()
	answered   bool
}

func watchForRedirect(w http.ResponseWriter, onRedirect func()) http.ResponseWriter {
	return &redirectWatcher{ResponseWriterWrapper: caddyhttp.ResponseWriterWrapper{ResponseWriter: w}, onRedirect: onRedirect}
}

func (w *redirectWatcher) WriteHeader(status int) {
	if !w.answered && origin.IsRedirect(status) {
		w.onRedirect()
	}
	w.answered = w.answered || status >= http.StatusOK
	w.ResponseWriterWrapper.WriteHeader(status)
}

// Interface guard: sendfile must survive the wrapping.
var _ io.ReaderFrom = (*redirectWatcher)(nil)
