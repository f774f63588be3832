package challenge

import (
	"bytes"
	"io"
	"net/http"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"
)

var (
	keys = KeysOf("a secret")
	noon = time.Date(2026, time.January, 1, 12, 0, 0, 0, time.UTC)
)

const host = "example.org"

func FuzzToken(f *testing.F) {
	token := Token{time.Unix(noon.Unix(), 0), netip.MustParseAddr("192.0.2.1"), Scripted | Direct}
	genuine := string(keys.appendToken(nil, token, host))
	for _, seed := range []string{genuine, genuine + "A", genuine[1:], genuine[:20] + "\n" + genuine[21:], "", keys.NewPass(noon, host, time.Hour).Value} {
		f.Add(seed, host)
	}
	f.Add(genuine, "other.example")
	f.Fuzz(func(t *testing.T, text, at string) {
		if got, valid := keys.ReadToken(noon, text, at); valid != (text == genuine && at == host) || valid && got != token {
			t.Errorf("%q at %q gave %+v, %v", text, at, got, valid)
		}
	})
}

func TestEveryCharacterOfATokenCounts(t *testing.T) {
	genuine := keys.appendToken(nil, Token{Issued: noon}, host)
	for i := range genuine {
		for c := range byte(128) {
			altered := bytes.Clone(genuine)
			altered[i] = c
			if _, valid := keys.ReadToken(noon, string(altered), host); valid != (c == genuine[i]) {
				t.Fatalf("%s: valid is %v", altered, valid)
			}
		}
	}
}

// counting counts what is read of a body.
type counting struct {
	io.Reader
	read int
}

func (c *counting) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.read += n
	return n, err
}

func TestReadFormReadsLittleAndPutsItBack(t *testing.T) {
	const encoded = "application/x-www-form-urlencoded"
	long := "robots-token=a&b=" + strings.Repeat("c", 9999)
	for _, c := range []struct {
		kind, body string
		length     int64
		mostRead   int
		want       *Form
	}{
		{encoded, "robots-token=a", 14, 14, &Form{"a", false}},
		{encoded + "; charset=utf-8", "robots-token=a&robots-press=1", -1, 29, &Form{"a", true}},
		{encoded, "a=robots-token", 14, 14, nil},
		{encoded, long, int64(len(long)), 0, nil},
		{encoded, long, -1, longestForm, nil},
		{"text/plain", "robots-token=a", 14, 0, nil},
	} {
		body := &counting{Reader: strings.NewReader(c.body)}
		r := &http.Request{Header: http.Header{"Content-Type": {c.kind}}, ContentLength: c.length, Body: io.NopCloser(body)}
		form, read := ReadForm(r), body.read
		if whole, _ := io.ReadAll(r.Body); !reflect.DeepEqual(form, c.want) || read > c.mostRead || string(whole) != c.body {
			t.Errorf("%.30s: got %+v after %d bytes, and the site gets %d", c.body, form, read, len(whole))
		}
	}
}
