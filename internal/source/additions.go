package source

import (
	"slices"
	"strings"

	"github.com/caddyrobots/caddy-robots/internal/syntax"
)

// Additions are what the configuration adds to a site's file.
type Additions struct {
	Append string
	// Trap is a path that every group forbids.
	Trap string
	// RobotsTag has Noindex, Nofollow and Noarchive compiled too.
	RobotsTag bool
}

// apply returns the text as its owner wrote it, and as it is served.
func (a Additions) apply(text string) (written, served string) {
	if a.Append != "" {
		text = appendGroups(text, a.Append)
	}
	if a.Trap != "" {
		return text, forbidInEveryGroup(text, "Disallow: "+a.Trap+"\n")
	}
	return text, text
}

func forbidInEveryGroup(text, rule string) string {
	var out strings.Builder
	copied, hasStar := 0, false
	for section := range syntax.Sections(text) {
		// First in the group, where even a parser that stops at its first match finds it.
		end := section.Agents[len(section.Agents)-1].End
		out.WriteString(endLine(text[copied:end]) + rule)
		copied = end
		hasStar = hasStar || slices.ContainsFunc(section.Agents, func(line syntax.Line) bool { return syntax.Name(line.Value) == "*" })
	}
	out.WriteString(text[copied:])
	if hasStar {
		return out.String()
	}
	return endLine(out.String()) + "User-agent: *\n" + rule
}

// appendGroups first closes a last group that has no rule, or Google would merge it with what follows.
func appendGroups(text, more string) string {
	closed := true
	for section := range syntax.Sections(text) {
		closed = section.HasRule()
	}
	text = endLine(text)
	if !closed {
		text += "Disallow:\n"
	}
	return text + endLine(more)
}

func endLine(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + "\n"
}

// makeFile reports whether the additions make a file where the site has none.
func (a Additions) makeFile() bool { return a.Append != "" || a.Trap != "" }
