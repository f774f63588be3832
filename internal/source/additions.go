package source

import (
	"strings"

	"github.com/caddyrobots/caddy-robots/internal/syntax"
)

// Additions are what the configuration adds to a site's file.
type Additions struct {
	Append string
	// RobotsTag has Noindex, Nofollow and Noarchive compiled too.
	RobotsTag bool
}

func (a Additions) apply(text string) string {
	if a.Append != "" {
		text = appendGroups(text, a.Append)
	}
	return text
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
