package source

import (
	"embed"
	"fmt"
	"slices"
	"strings"

	"github.com/caddyrobots/caddy-robots/internal/syntax"
	"github.com/caddyrobots/caddy-robots/robotstxt"
)

//go:embed presets/*.txt
var presetFiles embed.FS

// SetPresets reads the names of the option preset.
func (a *Additions) SetPresets(names []string) error {
	var known []string
	for _, name := range names {
		if name == "gitea" {
			name = "forgejo"
		}
		if _, err := presetFiles.ReadFile("presets/" + name + ".txt"); err != nil {
			return fmt.Errorf("unknown preset %.40q: expected forgejo, gitea, cgit, mediawiki, dokuwiki or wordpress", name)
		}
		if !slices.Contains(known, name) {
			known = append(known, name)
		}
	}
	a.Presets = strings.Join(known, " ")
	return nil
}

// presetRules returns a preset's lines. An Allow is only an exception to the preset's
// own rules, so one that would open what the owner's * forbids is left out.
func presetRules(name, own string) string {
	text, _ := presetFiles.ReadFile("presets/" + name + ".txt") // SetPresets has checked the name
	var star *robotstxt.Group
	if file, err := robotstxt.Parse([]byte(own)); err == nil {
		star = file.Group("*")
	}
	var rules strings.Builder
	for line := range strings.Lines(string(text)) {
		if value, allows := strings.CutPrefix(strings.TrimSpace(line), "Allow: "); !allows || star == nil || star.Check(robotstxt.NewURL(syntax.ExampleOf(value))).Allowed {
			rules.WriteString(line)
		}
	}
	return rules.String()
}
