package challenge

import (
	"crypto/rand"
	"encoding/binary"
	"net/http"
	"strings"
	"time"
)

// CookieName is the name of the one cookie that the module sets.
const CookieName = "robots_pass"

// A pass is its kind, a random ID, and the Unix millisecond of its issue. It holds nothing about the person.
const (
	passKind = 'P'
	passSize = 1 + 8 + 8
	// mostCookies bounds the signatures that one request can have checked.
	mostCookies = 4
)

// Pass lets a browser load off-limits pages.
type Pass struct {
	Issued time.Time
	ID     uint64
}

// NewPass returns the cookie of a new pass for a host.
func (k *Keys) NewPass(now time.Time, host string, life time.Duration) *http.Cookie {
	payload := make([]byte, 1+8, passSize+macSize)
	_, _ = rand.Read(payload) // it never fails
	payload[0] = passKind
	payload = binary.BigEndian.AppendUint64(payload, uint64(now.UnixMilli()))
	// Lax, as a link from another site must find the pass. The caller knows whether it can be Secure.
	return &http.Cookie{ //nolint:gosec // see above
		Name: CookieName, Value: string(k.appendSigned(nil, payload, host)), Path: "/",
		MaxAge: int((life + time.Second - 1) / time.Second), HttpOnly: true, SameSite: http.SameSiteLaxMode,
	}
}

// ReadPass returns the pass in a request's Cookie headers. Valid is set if it is genuine,
// is for this host and is younger than life; sent, if there is any cookie of that name.
func (k *Keys) ReadPass(now time.Time, headers []string, host string, life time.Duration) (_ Pass, valid, sent bool) {
	tried := 0
	// net/http's parser gives up on a header with too many cookies, and allocates for each.
	for _, header := range headers {
		for cookie := range strings.SplitSeq(header, ";") {
			text, found := strings.CutPrefix(strings.TrimSpace(cookie), CookieName+"=")
			if !found || tried == mostCookies {
				continue
			}
			var payload [passSize]byte
			if tried++; k.open(payload[:], passKind, text, host) {
				pass := Pass{time.UnixMilli(int64(binary.BigEndian.Uint64(payload[9:]))), binary.BigEndian.Uint64(payload[1:])}
				if now.Sub(pass.Issued) < life {
					return pass, true, true
				}
			}
		}
	}
	return Pass{}, false, tried > 0
}
