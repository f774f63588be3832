package agent

import (
	"slices"
	"strings"
	"testing"
)

// Each outcome of meansListedBot, in its order, with a header in which the name means the bot and one in which it does not.
func TestWhenAListedNameMeansTheBot(t *testing.T) {
	catalogue := NewCatalogue()
	for _, c := range []struct{ outcome, name, means, doesNot string }{
		{"a name that counts anywhere", "Applebot", iPhone + " (Applebot/0.1)", android("Applebot")},
		{"the place of a device's model", "Scooter", "", android("Scooter")},
		{"after compatible, or beside a contact", "Pinterest", "Pinterest/0.2 (+https://www.pinterest.com/bot.html)", "Acme/2.1 (+https://acme.example) Pinterest"},
		{"the place of a bot's name", "Scooter", strings.Replace(desktop, "Gecko", "Gecko; Scooter", 1), ""},
		{"the start of a family's name", "YandexSearch", "", desktop + " YandexSearch/24.1"},
		{"a library of apps", "okhttp", "okhttp/4.12.0", "Acme/2.1 okhttp"},
		{"a device's or an app's header", "WhatsApp", "WhatsApp/2.24.1 iOS/17.4", iPhone + " WhatsApp/2.24"},
		{"a desktop browser's header", "Scooter", "Scooter/3.3 " + desktop, desktop + " Scooter/3.3"},
		{"any other header", "Wget", "Wget/1.21.4", "Acme/2.1 Wget"},
	} {
		for header, want := range map[string]bool{c.means: true, c.doesNot: false} {
			if header == "" {
				continue // the outcome has only one side
			}
			s := scan{header: header, words: catalogue.words}
			s.run(0)
			i := slices.IndexFunc(s.candidates[:s.count], func(found candidate) bool { return header[found.start:found.end] == c.name })
			if i < 0 || s.meansListedBot(&s.candidates[i]) != want {
				t.Errorf("%s: %s does not give %v", c.outcome, header, want)
			}
		}
	}
}
