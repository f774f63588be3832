package challenge

import (
	"bytes"
	"encoding/binary"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"
)

// A token is its kind, its flags, the Unix second of its issue, and the address that it was issued to.
const (
	tokenKind = 'T'
	tokenSize = 1 + 1 + 8 + 16
	// tokenLife outlasts a tab that is left open overnight.
	tokenLife = 24 * time.Hour
)

// Flags say what kind of page a token is on.
type Flags uint8

// The flags.
const (
	// Scripted is for a page whose script submits the form. Any other needs a press.
	Scripted Flags = 1 << iota
	// Banned is for a page that tells of a ban.
	Banned
	// Direct is for a browser that seems to keep no cookie. Its form is answered with the site's page, not with a redirect.
	Direct
)

// Token is what the page's form sends back.
type Token struct {
	Issued time.Time
	IP     netip.Addr
	Flags  Flags
}

func (k *Keys) appendToken(text []byte, t Token, host string) []byte {
	payload, ip := make([]byte, 0, tokenSize+macSize), t.IP.As16()
	payload = binary.BigEndian.AppendUint64(append(payload, tokenKind, byte(t.Flags)), uint64(t.Issued.Unix()))
	return k.appendSigned(text, append(payload, ip[:]...), host)
}

// ReadToken returns a token, and whether it is genuine, is for this host and has not expired.
func (k *Keys) ReadToken(now time.Time, text, host string) (Token, bool) {
	var payload [tokenSize]byte
	if !k.open(payload[:], tokenKind, text, host) {
		return Token{}, false
	}
	t := Token{time.Unix(int64(binary.BigEndian.Uint64(payload[2:])), 0), netip.AddrFrom16([16]byte(payload[10:])).Unmap(), Flags(payload[1])}
	return t, now.Sub(t.Issued) < tokenLife
}

const (
	tokenField = "robots-token"
	pressField = "robots-press"
	// longestForm is more than the form's fields can take.
	longestForm = 256
)

// Form is a submission of the page's form.
type Form struct {
	Token string
	// Pressed is set if the button sent it, and not the script.
	Pressed bool
}

// ReadForm returns the page's form if that is the body of a POST, and else nil.
// It reads no more than the form can be, and puts back what it has read.
func ReadForm(r *http.Request) *Form {
	const encoded = "application/x-www-form-urlencoded"
	if r.ContentLength == 0 || r.ContentLength > longestForm || !strings.HasPrefix(r.Header.Get("Content-Type"), encoded) {
		return nil
	}
	start, err := io.ReadAll(io.LimitReader(r.Body, longestForm))
	rest := io.Reader(r.Body)
	if err != nil {
		rest = failingReader{err}
	}
	r.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(start), rest), r.Body}

	fields, _ := url.ParseQuery(string(start)) // what it cannot parse is not the form's
	if err != nil || len(start) == longestForm || !fields.Has(tokenField) {
		return nil
	}
	return &Form{fields.Get(tokenField), fields.Has(pressField)}
}

// failingReader hands the site the error that reading the body gave.
type failingReader struct{ err error }

func (f failingReader) Read([]byte) (int, error) { return 0, f.err }
