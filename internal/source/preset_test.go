package source

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/caddyrobots/caddy-robots/internal/agent"
	"github.com/caddyrobots/caddy-robots/internal/lint"
	"github.com/caddyrobots/caddy-robots/robotstxt"
)

func compiled(t *testing.T, own string, presets, block []string) *File {
	t.Helper()
	a := Additions{Catalogue: agent.NewCatalogue(), Trap: "/no-entry/"}
	err := cmp.Or(a.SetPresets(presets), a.SetBlock(block))
	file, compileErr := Compile([]byte(own), a)
	if err := cmp.Or(err, compileErr); err != nil {
		t.Fatal(err)
	}
	return file
}

var presets = []string{"forgejo", "cgit", "mediawiki", "dokuwiki", "wordpress"}

// Each file of testdata/presets has URLs of its application: +open or -forbidden.
func TestPresetsOnTheirApplicationsURLs(t *testing.T) {
	for _, name := range presets {
		urls, err := os.ReadFile("testdata/presets/" + name + ".txt")
		if err != nil {
			t.Fatal(err)
		}
		star := compiled(t, "", []string{name}, nil).Rules.Group("*")
		for line := range strings.Lines(string(urls)) {
			if line = strings.TrimSpace(line); line != "" && line[0] != '#' && star.Check(robotstxt.NewURL(line[1:])).Allowed != (line[0] == '+') {
				t.Errorf("%s: wrong for %s", name, line)
			}
		}
	}
}

func TestAPresetOpensNothingOnAClosedSite(t *testing.T) {
	if body := string(compiled(t, "User-agent: *\nDisallow: /", presets, nil).Body); strings.Contains(body, "\nAllow") {
		t.Error(body)
	}
}

func TestEachPresetAndPurposeGivesAFileThatLintPasses(t *testing.T) {
	purposes := agent.Purposes(math.MaxUint16).Names()
	files := map[string]*File{"all": compiled(t, "", presets, purposes)}
	for _, name := range presets {
		files[name] = compiled(t, "", []string{name}, nil)
	}
	for _, name := range purposes {
		if files[name] = compiled(t, "", nil, []string{name}); strings.Count(string(files[name].Body), "User-agent") < 20 {
			t.Errorf("%s blocks few: %s", name, files[name].Body)
		}
	}
	for name, file := range files {
		for _, finding := range lint.Check(string(file.Body), agent.NewCatalogue(), lint.Options{}).Findings {
			if finding.Kind != "opt-out-name" {
				t.Errorf("%s: %+v", name, finding)
			}
		}
	}
}

func TestLintTellsTheOwnersLinesFromAddedOnes(t *testing.T) {
	const twice = "User-agent: *\nDisallow: /admin\nUser-agent: Googlebot\nDisallow: /admin\n"
	catalogue := agent.NewCatalogue()
	for _, c := range []struct {
		own, want string
		Additions
	}{
		{"User-agent: GPT-Bot\nAllow: /", "misspelt-name true;", Additions{Block: agent.AITraining}},
		{"User-agent: 'GPTBot'\nAllow: /", "unmatched-name true;", Additions{Block: agent.AITraining}},
		{"", "", Additions{Listed: "Googlebott\nGoogle bot\n"}},
		{"User-agent: *\nAllow: /*?rev=", "", Additions{Presets: "dokuwiki"}},
		{twice, "misses-preset false;", Additions{Presets: "forgejo", Block: agent.AITraining}},
		{twice + presetRules("forgejo", ""), "", Additions{Presets: "forgejo"}},
		{"User-agent: GPTBot\nDisallow: /", "", Additions{Presets: "forgejo"}},
	} {
		c.Catalogue = catalogue
		file, _ := Compile([]byte(c.own), c.Additions)
		var got strings.Builder
		for _, f := range lint.Check(string(file.Body), catalogue, lint.Options{Origins: file.Origins}).Findings {
			fmt.Fprint(&got, f.Kind, " ", f.Serious, ";")
		}
		if got.String() != c.want {
			t.Errorf("%.80q: got %q, want %q", c.own, &got, c.want)
		}
	}
}

func TestALongerDisallowBeatsAPresetsAllow(t *testing.T) {
	star := compiled(t, "User-agent: *\nDisallow: /private/*Special:FilePath/", []string{"mediawiki"}, nil).Rules.Group("*")
	if star.Check(robotstxt.NewURL("/private/Special:FilePath/x")).Allowed {
		t.Error("allowed")
	}
}
