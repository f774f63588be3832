package verify

import (
	"strings"
	"testing"
)

func TestPublishedMethodsAreForCataloguedBots(t *testing.T) {
	for name, method := range Published() {
		if catalogue.Lookup(name) == nil || catalogue.KeyOf(name) != name || len(method.Domains)+len(method.Ranges) == 0 {
			t.Errorf("%s is not the name of a line of the catalogue, or has no method", name)
		}
		for _, source := range method.Ranges {
			if !strings.HasPrefix(source, "https://") || CheckSource(source) != nil {
				t.Errorf("%s: bad source %s", name, source)
			}
		}
	}
}
