package verify

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
)

func TestFormsOfAList(t *testing.T) {
	want := []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24"), netip.MustParsePrefix("2001:db8::/32")}
	for _, list := range listForms {
		if got, err := readRanges(strings.NewReader(list)); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: got %v, %v", list, got, err)
		}
	}
}

func FuzzRanges(f *testing.F) {
	for _, list := range listForms {
		f.Add(list)
	}
	f.Fuzz(func(t *testing.T, list string) {
		prefixes, err := readRanges(strings.NewReader(list))
		if (err == nil) != (len(prefixes) > 0) || slices.ContainsFunc(prefixes, func(p netip.Prefix) bool { return p.Bits() < 8 || p != p.Masked() }) {
			t.Errorf("got %v, %v", prefixes, err)
		}
	})
}
