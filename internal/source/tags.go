package source

import (
	"slices"
	"strings"

	"github.com/caddyrobots/caddy-robots/internal/match"
	"github.com/caddyrobots/caddy-robots/internal/syntax"
	"github.com/caddyrobots/caddy-robots/robotstxt"
)

// maxNames keeps the header, and the work for a request, small.
const maxNames = 32

var fields = [...]syntax.Field{syntax.Noindex, syntax.Nofollow, syntax.Noarchive}

// Tags are a file's directives, with those for everyone first.
type Tags []audience

type audience struct {
	name string
	sets [len(fields)]*match.Set
}

type patterns [len(fields)][]match.Pattern

// compileTags reads the directives of a file.
func compileTags(text string) Tags {
	names, byName := []string{"*"}, map[string]*patterns{"*": {}}
	for section := range syntax.Sections(text) {
		own, found := patternsOf(section)
		if !found {
			continue
		}
		listed := map[string]bool{}
		for _, line := range section.Agents {
			name := syntax.Name(line.Value)
			if byName[name] == nil && len(names) <= maxNames && fitsHeader(name) {
				names, byName[name] = append(names, name), new(patterns)
			}
			if all := byName[name]; all != nil && !listed[name] {
				listed[name] = true
				for i := range fields {
					all[i] = append(all[i], own[i]...)
				}
			}
		}
	}
	tags := make(Tags, len(names))
	for i, name := range names {
		tags[i].name = name
		for j := range fields {
			tags[i].sets[j] = match.Compile(byName[name][j])
		}
	}
	return tags
}

func patternsOf(section syntax.Section) (all patterns, found bool) {
	for _, line := range section.Members {
		if i := slices.Index(fields[:], line.Field); i >= 0 {
			if pattern, ok := match.NewPattern(line.Value, 0, false); ok {
				all[i], found = append(all[i], pattern), true
			}
		}
	}
	return all, found
}

func fitsHeader(name string) bool {
	return name != "" && len(name) <= 64 && !strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || r > '~' || r == ':' || r == ',' })
}

// For returns the header's values for a URL, such as "noindex, nofollow" and "slurp: noarchive".
func (t Tags) For(url robotstxt.URL) (values []string) {
	for _, a := range t {
		var directives []string
		for i, set := range a.sets {
			if _, found := match.Longest(url.String(), set); found {
				directives = append(directives, strings.ToLower(fields[i].String()))
			}
		}
		switch value := strings.Join(directives, ", "); {
		case value == "":
		case a.name == "*":
			values = append(values, value)
		default:
			values = append(values, a.name+": "+value)
		}
	}
	return values
}

// Size returns about how many bytes the tags hold.
func (t Tags) Size() (size int) {
	for _, a := range t {
		for _, set := range a.sets {
			size += set.Size()
		}
	}
	return size
}
