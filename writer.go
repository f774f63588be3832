package robots

import (
	"io"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// Getting between Caddy's response writers.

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

func (w *statusWatcher) Write(p []byte) (int, error) {
	if w.onStatus != nil {
		w.WriteHeader(http.StatusOK)
	}
	return w.ResponseWriterWrapper.Write(p)
}

// forbidCaching keeps every cache from storing the answer. It pins any other headers that are named, too.
func forbidCaching(w http.ResponseWriter, others ...string) {
	w.Header()["Cache-Control"] = noStore
	names := append(make([]string, 0, 3), "Cache-Control") // with room, so that it stays on the stack
	if certain := pinHeaders(w, append(names, others...)...); !certain {
		forbidSharedCaching(w.Header())
	}
}

// forbidSharedCaching is for where Cache-Control may yet be overwritten.
func forbidSharedCaching(header http.Header) {
	header["Vary"], header["Cdn-Cache-Control"] = []string{"*"}, noStore
	unshare(header)
}

// unshare copies the values that all refusals have in common, as the header directive replaces text in place.
func unshare(header http.Header) { maps.Copy(header, header.Clone()) }

// pinHeaders keeps some headers as they are now, and reports whether nothing above this handler can overwrite them.
//
// A deferred header directive lies above when robots stands inside handle or route. Its other
// headers must still be sent, so the values are set again beneath it. Caddy has no interface
// for this: its writers are known by their package.
func pinHeaders(w http.ResponseWriter, names ...string) (certain bool) {
	const caddyHTTP = "github.com/caddyserver/caddy/v2/modules/caddyhttp"
	for certain = true; ; {
		writer := reflect.Indirect(reflect.ValueOf(w))
		from := writer.Type().PkgPath()
		wrapper, wraps := w.(interface{ Unwrap() http.ResponseWriter })
		if !wraps {
			return certain && (from == "net/http" || strings.HasPrefix(from, "golang.org/x/net/") || strings.HasPrefix(from, "github.com/quic-go/"))
		}
		inner := wrapper.Unwrap()
		if from == caddyHTTP+"/headers" && writer.Kind() == reflect.Struct {
			if field := writer.FieldByName("ResponseWriter"); field.CanSet() {
				unshare(w.Header())
				pinned := http.Header{}
				for _, name := range names {
					pinned[name] = slices.Clone(w.Header()[name])
				}
				field.Set(reflect.ValueOf(watchStatus(inner, func(int) { maps.Copy(inner.Header(), pinned) })))
			}
		}
		w, certain = inner, certain && (from == caddyHTTP || from == caddyHTTP+"/encode")
	}
}

// Interface guard: sendfile must survive the wrapping.
var _ io.ReaderFrom = (*statusWatcher)(nil)
