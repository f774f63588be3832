package robots

import (
	"net/http"
	"reflect"
	"strconv"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrobots/caddy-robots/internal/policy"
	"github.com/caddyrobots/caddy-robots/internal/syntax"
)

// Header values that all refusals share, as Caddy shares that of Server.
var (
	noStore   = []string{"no-store"}
	plainText = []string{"text/plain; charset=utf-8"}
)

// refuse answers a request that may not reach the site.
func (v *visit) refuse(w http.ResponseWriter) error {
	d := &v.decision
	header := w.Header()
	header["Cache-Control"] = noStore
	header["Content-Type"] = plainText

	status := v.handler.OnDisallow.status()
	switch {
	case d.TooLong:
		status = http.StatusRequestURITooLong
	case d.Verdict == policy.TooFast:
		status = http.StatusTooManyRequests
		header["Retry-After"] = []string{strconv.Itoa(wholeSeconds(d.Wait))}
	}
	w = beneathSiteHeaders(w)
	w.WriteHeader(status)
	_, _ = w.Write(v.explain()) //nolint:gosec // plain text, and none of it the client's
	return nil
}

func wholeSeconds(d time.Duration) int { return max(1, int((d+time.Second-1)/time.Second)) }

// explain returns the text of a refusal. Nothing in it comes from the client.
func (v *visit) explain() []byte {
	d := &v.decision
	text := make([]byte, 0, 128)
	switch {
	case d.TooLong:
		return append(text, "This URL is too long to be checked against robots.txt.\n"...)
	case d.Verdict == policy.TooFast:
		text = append(text, "Too fast for robots.txt, line "...)
	default:
		text = append(text, "Forbidden by robots.txt, line "...)
	}
	text = strconv.AppendInt(text, int64(d.Line.Number), 10)
	text = append(text, ": "...)
	text = append(text, syntax.Clip(d.Line.Text)...)
	return append(text, '\n')
}

// beneathSiteHeaders returns the writer under any deferred header directive, which
// would replace Cache-Control. One lies above the handler when robots stands
// inside handle or route. Caddy has no interface for this, so its wrappers are
// known by their package; an unknown one is left in place.
func beneathSiteHeaders(w http.ResponseWriter) http.ResponseWriter {
	const modules = "github.com/caddyserver/caddy/v2/modules/caddyhttp"
	for inner := w; ; {
		wrapper, wraps := inner.(interface{ Unwrap() http.ResponseWriter })
		kind := reflect.TypeOf(inner)
		if !wraps || kind.Kind() != reflect.Pointer {
			return w
		}
		switch inner = wrapper.Unwrap(); kind.Elem().PkgPath() {
		case modules + "/headers":
			w = inner
		case modules + "/encode":
		default:
			if _, plain := wrapper.(*caddyhttp.ResponseWriterWrapper); !plain {
				return w
			}
		}
	}
}
