package robots

import (
	"net/http"
	"reflect"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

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
