package robots

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
)

// Reading and checking single values. Every error says what was expected.

func oneOf(what, value string, choices ...string) error {
	if slices.Contains(choices, value) {
		return nil
	}
	return fmt.Errorf("unknown %s %q: expected %s", what, quotable(value), listChoices(choices))
}

// quotable drops the password of a store's URL that stands in the wrong place.
func quotable(word string) string {
	if at := strings.LastIndexByte(word, '@'); at > 0 && strings.Contains(word[:at], ":") {
		return "..." + word[at:]
	}
	return word
}

func listChoices(choices []string) string {
	last := len(choices) - 1
	if last == 0 {
		return choices[0]
	}
	return strings.Join(choices[:last], ", ") + " or " + choices[last]
}

func orDefault(d caddy.Duration, fallback time.Duration) time.Duration {
	return cmp.Or(time.Duration(d), fallback)
}

// option is a line that a Caddyfile block can hold.
type option struct {
	name string
	// usage is what follows the name.
	usage string
	// parse gets the line's arguments, whose number is within min and max.
	parse    func(args []string) error
	min, max int
	repeats  bool
	// opens is set if parse reads a block; ownsLine if it also reads the arguments.
	opens, ownsLine bool
}

const unlimited = 1 << 30

// lineError is an error that already names its line.
type lineError struct{ error }

func (e lineError) Unwrap() error { return e.error }

// parseBlock reads the block that follows, if any.
func parseBlock(d *caddyfile.Dispenser, options ...option) error {
	names := make([]string, len(options))
	for i, o := range options {
		names[i] = o.name
	}
	seen := map[string]bool{}
	for nesting := d.Nesting(); d.NextBlock(nesting); {
		at := atToken(d)
		if err := oneOf("option", d.Val(), names...); err != nil {
			return at(err)
		}
		o := options[slices.Index(names, d.Val())]
		if seen[o.name] && !o.repeats {
			return at(fmt.Errorf("%s is given twice: expected it once", o.name))
		}
		seen[o.name] = true
		if err := o.read(d); err != nil {
			return at(err)
		}
	}
	return nil
}

func (o option) read(d *caddyfile.Dispenser) error {
	if o.ownsLine {
		return o.parse(nil)
	}
	args := d.RemainingArgs()
	if len(args) < o.min || len(args) > o.max || slices.Contains(args, "") || !o.opens && d.NextBlock(d.Nesting()) {
		return fmt.Errorf("wrong arguments: expected %s", strings.TrimSpace(o.name+" "+o.usage))
	}
	return o.parse(args)
}

// atToken returns a function that adds the current line to an error that has none yet.
func atToken(d *caddyfile.Dispenser) func(error) error {
	here := caddyfile.NewDispenser([]caddyfile.Token{d.Token()})
	here.Next()
	return func(err error) error {
		if _, placed := err.(lineError); placed || err == nil { //nolint:errorlint // never wrapped
			return err
		}
		return lineError{here.WrapErr(err)}
	}
}

func textOption(name, usage string, into *string) option {
	return option{name: name, usage: usage, min: 1, max: 1, parse: func(args []string) error {
		*into = args[0]
		return nil
	}}
}

// listOption can be given again, to add more.
func listOption(name, usage string, most int, into *[]string) option {
	return option{name: name, usage: usage, min: 1, max: most, repeats: true, parse: func(args []string) error {
		*into = append(*into, args...)
		return nil
	}}
}

func choiceOption(name string, into *string, choices ...string) option {
	return option{name: name, usage: strings.Join(choices, "|"), min: 1, max: 1, parse: func(args []string) error {
		*into = args[0]
		return oneOf(name, args[0], choices...)
	}}
}

func flagOption(name string, into *bool) option {
	return option{name: name, parse: func([]string) error {
		*into = true
		return nil
	}}
}

func durationOption(name string, into *caddy.Duration) option {
	return option{name: name, usage: "<duration>", min: 1, max: 1, parse: func(args []string) error {
		return parseDuration(name, args[0], into)
	}}
}

func countOption(name string, into *int, most int) option {
	return option{name: name, usage: "<number>", min: 1, max: 1, parse: func(args []string) error {
		return parseCount(name, args[0], into, 1, most)
	}}
}

func parseCount(what, text string, into *int, least, most int) (err error) {
	if *into, err = strconv.Atoi(text); err != nil || *into < least || *into > most {
		return fmt.Errorf("bad %s %q: expected a whole number from %d to %d", what, text, least, most)
	}
	return nil
}

func parseDuration(what, text string, into *caddy.Duration) error {
	duration, err := caddy.ParseDuration(text)
	if err != nil || duration <= 0 {
		return fmt.Errorf("bad %s %q: expected a duration above zero, such as 30s, 10m or 7d", what, text)
	}
	*into = caddy.Duration(duration)
	return nil
}

// checked adds a check of the whole to an option, so that a conflict is reported at the line that causes it.
func checked(o option, check func() error) option {
	parse := o.parse
	o.parse = func(args []string) error {
		if err := parse(args); err != nil {
			return err
		}
		return check()
	}
	return o
}
