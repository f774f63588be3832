// Package agent tells from a User-Agent header who is asking.
//
// One pass over the header (scan.go) looks each word up and notes where it
// stands. What was noted is then weighed (weigh.go). The place of a word counts
// for more than the word, so a phone called "M bot 51" stays a phone and a bot
// that nobody has listed is still found.
package agent

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const (
	// MaxHeader is how much of a header is read, in bytes.
	MaxHeader = 1024
	// MaxName is the longest name that a client can have, in bytes.
	MaxName = 64
)

// Class is a kind of client.
type Class uint8

// The classes. Only a Crawler is bound by the * group unless the owner says otherwise.
const (
	Browser Class = iota
	Crawler
	Fetcher
	Tool

	// Classes is how many there are.
	Classes = iota
)

var classNames = []string{"browser", "crawler", "fetcher", "tool"}

func (c Class) String() string { return classNames[c] }

// MarshalText writes the class's name.
func (c Class) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// parseBotClass reads the name of a class that a bot can have.
func parseBotClass(name string) (Class, error) {
	if i := slices.Index(classNames, name); i > int(Browser) {
		return Class(i), nil
	}
	return 0, fmt.Errorf("unknown class %q: expected crawler, fetcher or tool", name)
}

// Client is who a header says is asking.
type Client struct {
	// Name is the catalogue's name, or else the client's own text. A browser has none.
	Name string
	// Bot is the catalogue's entry for the client or its family, if any.
	Bot   *Bot
	Class Class
}

// Catalogued reports whether the name comes from the catalogue or the configuration, and not from the client.
func (c Client) Catalogued() bool { return c.Bot != nil && !c.Bot.isFamily() }

// Key returns the name in lower case, under which the client is remembered.
func (c Client) Key() string {
	if c.Catalogued() {
		return c.Bot.key
	}
	return strings.ToLower(c.Name)
}

// Is reports whether the catalogue gives the client this trait.
func (c Client) Is(trait Trait) bool { return c.Bot != nil && c.Bot.Traits&trait != 0 }

// Names returns the names that the client looks for in a file, in fallback order.
func (c Client) Names() []string {
	switch {
	case c.Catalogued():
		return c.Bot.Groups
	case c.Name != "":
		return []string{c.Name}
	}
	return nil
}

// AdjustForAPIUse corrects the class for what the request does: an uncatalogued bot
// that signs in or writes is using an API, not crawling.
func (c Client) AdjustForAPIUse(method string, authorized bool) Client {
	if c.Class == Crawler && c.Bot == nil && (authorized || method != "GET" && method != "HEAD") {
		c.Class = Tool
	}
	return c
}

// With returns a catalogue that also has the owner's own names, each with its class.
func (c *Catalogue) With(own map[string]string) (*Catalogue, error) {
	if len(own) == 0 {
		return c, nil
	}
	words := c.words.clone(len(own))
	for _, name := range slices.Sorted(maps.Keys(own)) {
		class, err := ParseBot(name, own[name])
		if err != nil {
			return nil, err
		}
		bot := Bot{Name: name, Groups: []string{name}, Class: class, key: strings.ToLower(name)}
		listed := c.Lookup(name)
		if listed != nil {
			bot = *listed
			if bot.Class != class {
				bot.Class, bot.Traits = class, 0
			}
			if !slices.ContainsFunc(bot.Groups, func(group string) bool { return strings.EqualFold(group, name) }) {
				bot.Groups = append([]string{name}, bot.Groups...)
			}
		}
		bot.Traits = bot.Traits&^library | anywhere | overrides
		for _, spelling := range append([]string{name}, bot.spellings...) {
			words.add(spelling, 0, &bot)
		}
	}
	return &Catalogue{c.bots, words, scanOpenings(words)}, nil
}

// ParseBot checks a name and a class that the owner gives.
func ParseBot(name, class string) (Class, error) {
	parsed, err := parseBotClass(class)
	return parsed, cmp.Or(checkName(name), err)
}

// checkName returns an error for a name that could not be found in a header, or that browsers send.
func checkName(name string) error {
	if name == "" || len(name) > MaxName || name != strings.Join(strings.Fields(name), " ") ||
		strings.ContainsAny(name, delimiters+"/@*+") {
		return fmt.Errorf("bad bot name %q: expected a product name of at most %d bytes, such as AcmeBot, with no version", name, MaxName)
	}
	if IsBrowserWord(name) {
		return fmt.Errorf("bad bot name %q: people's browsers send that word; expected a name that only the bot sends", name)
	}
	return nil
}

// Identify reads a header. It does not allocate.
func (c *Catalogue) Identify(header string) Client {
	header = header[:min(len(header), MaxHeader)]
	s := *c.openings.of(header)
	from := len(s.header)
	s.header = header
	s.run(from)
	return s.weigh()
}
