package robots

import (
	"bytes"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrobots/caddy-robots/internal/challenge"
	"github.com/caddyrobots/caddy-robots/internal/grace"
	"github.com/caddyrobots/caddy-robots/internal/policy"
	"github.com/caddyrobots/caddy-robots/robotstxt"
)

// Header values that all refusals share, as Caddy shares that of Server.
var (
	noStore   = []string{"no-store"}
	htmlText  = []string{"text/html; charset=utf-8"}
	plainText = []string{"text/plain; charset=utf-8"}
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
	h.observeRules(v, file.Summary) // whoever reads it, so that the owner sees grace begin
	h.decide(v, file)

	header := w.Header()
	header.Set("Content-Type", plainText[0])
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "max-age=300")
	pinHeaders(w, "Cache-Control")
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
	if d.Action.Kind == policy.ShowPage {
		return h.showPage(w, v)
	}
	header := w.Header()
	if d.Action.Kind != policy.Error {
		header["Content-Type"] = plainText
	}
	forbidCaching(w)
	if d.Verdict == policy.TooFast {
		header["Retry-After"] = []string{strconv.Itoa(max(1, int((d.Wait+time.Second-1)/time.Second)))}
	}

	switch d.Action.Kind {
	case policy.Abort:
		panic(http.ErrAbortHandler)
	case policy.Error:
		forbidSharedCaching(header) // handle_errors has writers of its own
		return caddyhttp.Error(d.Action.Status, errors.New(string(bytes.TrimSpace(d.Explain()))))
	}
	text := d.Explain()
	w.WriteHeader(d.Action.Status)
	if d.Action.Kind == policy.Tarpit && h.state.tarpits.take() {
		defer h.state.tarpits.release()
		text = h.drip(w, v, text)
	}
	_, _ = w.Write(text)
	return nil
}

// drip spends the tarpit's duration on writing the start of text, and returns the rest.
func (h *Handler) drip(w http.ResponseWriter, v *visit, text []byte) []byte {
	const drops = 20 // every refusal has more bytes
	controller := http.NewResponseController(w)
	for range drops {
		_, err := w.Write(text[:1])
		text = text[1:]
		if err != nil || controller.Flush() != nil || !h.sleep(v, v.decision.Action.Duration/drops) {
			break
		}
	}
	return text
}

// pages are buffers for showPage. A new one is a quarter of all that a challenged request allocates.
var pages = sync.Pool{New: func() any { return new([]byte) }}

// showPage answers a browser with the page that has the form.
func (h *Handler) showPage(w http.ResponseWriter, v *visit) error {
	page := pages.Get().(*[]byte)
	defer pages.Put(page)
	token := challenge.Token{Issued: v.now(), IP: v.ClientIP(), Flags: v.decision.Page}
	*page = h.page.Append((*page)[:0], h.engine.Keys, token, v.Host, v.FirstHeader("Accept-Language"))
	header := w.Header()
	header["Content-Type"], header["Content-Security-Policy"] = htmlText, h.page.Policy
	// The site's own policies could forbid the form, or hide where its redirect comes from.
	delete(header, "Referrer-Policy")
	forbidCaching(w, "Content-Security-Policy", "Referrer-Policy")
	w.WriteHeader(v.decision.Action.Status)
	_, _ = w.Write(*page)
	return nil
}

// redirect sends a browser from the form back to its page.
func redirect(w http.ResponseWriter, v *visit) error {
	setPass(w, v)
	delete(w.Header(), "Referrer-Policy") // as on the page
	forbidCaching(w, "Referrer-Policy")
	w.Header().Set("Location", v.decision.Redirect)
	w.WriteHeader(http.StatusSeeOther)
	return nil
}

// turnIntoGet has the site answer the form with the page itself.
func turnIntoGet(w http.ResponseWriter, v *visit) {
	setPass(w, v)
	r := v.http
	v.Form, v.Method, r.Method, r.Body, r.ContentLength, r.TransferEncoding = nil, http.MethodGet, http.MethodGet, http.NoBody, 0, nil
	for _, name := range [...]string{"Content-Length", "Content-Type", "Origin"} {
		r.Header.Del(name)
	}
}

func setPass(w http.ResponseWriter, v *visit) {
	if cookie := v.decision.Cookie; cookie != nil { //nolint:gosec // a site on plain HTTP needs its pass too
		cookie.Secure = v.http.TLS != nil || v.ViaProxy() && v.FirstHeader("X-Forwarded-Proto") == "https"
		http.SetCookie(w, cookie)
	}
}

// hold keeps a request until its turn. If it cannot, the request is too fast after all.
func (h *Handler) hold(v *visit) bool {
	due := time.Now().Add(v.decision.Wait)
	if h.state.held.take() {
		defer h.state.held.release()
		if h.sleep(v, v.decision.Wait) {
			v.time = due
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
