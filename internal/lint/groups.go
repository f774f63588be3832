package lint

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/caddyrobots/caddy-robots/internal/agent"
	"github.com/caddyrobots/caddy-robots/internal/match"
	"github.com/caddyrobots/caddy-robots/internal/syntax"
	"github.com/caddyrobots/caddy-robots/robotstxt"
)

// Faults of names, and of how groups bear on one another.

func (l *linter) checkGroups(text string) {
	l.allowedAll, l.scans = namesAllowedAll(text), scansByName(text)
	forbidden := l.sampleStarDisallows(text)
	checked := map[string]bool{}
	var ruleless []syntax.Line // the names of the group before, if it has no rule
	for section := range syntax.Sections(text) {
		if ruleless != nil && !slices.EqualFunc(ruleless, section.Agents, sameName) {
			l.reportMergedAtGoogle(ruleless, section.Agents[0])
		}
		if ruleless = nil; !section.HasRule() {
			ruleless = slices.Clone(section.Agents)
		}
		l.checkStarBeforeGap(section)
		l.checkDelays(section)

		reported := false
		for _, line := range section.Agents {
			name := syntax.Name(line.Value)
			if hasSecondField(line) || checked[name] || hasMarkup(line.Value) {
				continue
			}
			checked[name] = true
			if l.checkName(line, name) && !reported {
				reported = l.checkLostStarRules(line, name, forbidden)
			}
		}
	}
}

func sameName(a, b syntax.Line) bool { return syntax.Name(a.Value) == syntax.Name(b.Value) }

func isStar(line syntax.Line) bool { return syntax.Name(line.Value) == "*" }

// botNamed returns the catalogued bot that looks for this name, or nil.
func (l *linter) botNamed(name string) *agent.Bot {
	if name == "yandex" {
		name = "YandexBot"
	}
	return l.catalogue.Lookup(name)
}

func (l *linter) reportMergedAtGoogle(names []syntax.Line, next syntax.Line) {
	bindsGoogle := slices.ContainsFunc(names, func(line syntax.Line) bool {
		bot := l.botNamed(syntax.Name(line.Value))
		return isStar(line) || bot != nil && bot.Operator == "Google"
	})
	l.add(names[0], "merged-group", severity(bindsGoogle),
		fmt.Sprintf("This group has no Allow or Disallow. Here it stands alone, but Google, and crawlers that read as it does, merge it with the group at line %d.", next.Number),
		`End the group with an empty "Disallow:".`)
}

// checkStarBeforeGap reports a * that looks like an empty group, but shares the "Disallow: /" of the next name.
func (l *linter) checkStarBeforeGap(section syntax.Section) {
	i := slices.IndexFunc(section.Agents, isStar)
	if i < 0 || i == len(section.Agents)-1 {
		return
	}
	star, next := section.Agents[i], section.Agents[i+1]
	closed := slices.ContainsFunc(section.Members, func(line syntax.Line) bool { return line.Field == syntax.Disallow && line.Value == "/" })
	if closed && next.Number > star.Number+1 && !isStar(next) {
		l.add(star, "merged-group", serious,
			fmt.Sprintf("A blank line does not end a group, so every crawler gets the rules written for the name at line %d.", next.Number),
			`Put an empty "Disallow:" under this line.`)
	}
}

// checkName reports a name that no client can have, and returns false for it.
func (l *linter) checkName(line syntax.Line, name string) bool {
	bot := l.botNamed(name)
	firstWord, _, _ := strings.Cut(strings.ReplaceAll(name, ",", " "), " ")
	switch firstBot := l.botNamed(firstWord); {
	case name == "*":
	case name == "":
		l.add(line, "unmatched-name", serious, "This line names nobody.", fixWrite(syntax.UserAgent, "*"))
	case agent.IsBrowserWord(name):
		l.add(line, "browser-name", serious, fmt.Sprintf(`The name is read as "%s", a word in browsers' headers. People are never bound, so it binds nobody.`, name),
			"Write the bot's own product name, and not its whole header.")
	case bot != nil && bot.Traits&agent.OptOut != 0:
		l.add(line, "opt-out-name", note, fmt.Sprintf("%s only tells %s how content may be used. No request has that name, so none is refused.", bot.Name, bot.Operator),
			"Keep it as an opt-out. To refuse requests, name the crawler.")
	case bot != nil:
		return true
	case l.botNamed(trimPunctuation(name)) != nil:
		meant := l.botNamed(trimPunctuation(name)).Name
		l.add(line, "unmatched-name", serious, fmt.Sprintf("The punctuation is part of the name, so this is not the group of %s.", meant), fixWrite(syntax.UserAgent, meant))
	case strings.Contains(name, ",") || firstBot != nil && l.botNamed(name[strings.LastIndexByte(name, ' ')+1:]) != nil:
		l.add(line, "unmatched-name", serious, "The whole value is one name, which no client has.", "Give each name a User-agent line of its own.")
	case strings.Contains(name, "*"):
		l.add(line, "unmatched-name", serious, "A name takes no wildcard, so no client has this one.", "Write each bot's whole name, or * alone.")
	case firstBot != nil && strings.ContainsAny(name[len(firstWord):], "(0123456789"):
		l.add(line, "unmatched-name", serious, fmt.Sprintf("The whole value is one name, so this is not the group of %s.", firstBot.Name), fixWrite(syntax.UserAgent, firstBot.Name))
	default:
		return true
	}
	return false
}

// trimPunctuation removes the quotes, bullets and typographic dashes that come with a name copied from a page.
func trimPunctuation(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Pd, r) {
			return '-'
		}
		return r
	}, strings.TrimFunc(name, func(r rune) bool { return unicode.IsPunct(r) || unicode.IsSymbol(r) }))
}

// sample is a rule, and a URL that it matches.
type sample struct {
	rule string
	url  robotstxt.URL
}

func sampleOf(rule string) sample {
	return sample{rule, robotstxt.NewURL(strings.ReplaceAll(strings.TrimSuffix(rule, "$"), "*", "x"))}
}

// check judges a sample, unless that takes too much work, alone or with all the checks before.
func (l *linter) check(group *robotstxt.Group, scans int, s sample) (robotstxt.Result, bool) {
	if !l.budget.Spend(match.Estimate(len(s.url.String()), scans)) {
		return robotstxt.Result{}, false
	}
	return group.TryCheck(s.url)
}

// scansByName counts each name's sections and rules with a *, on which the cost of a check depends.
func scansByName(text string) map[string]int {
	scans := map[string]int{}
	for section := range syntax.Sections(text) {
		count := 1
		for _, line := range section.Members {
			if line.Field.IsRule() && strings.Contains(line.Value, "*") {
				count += 1 + len(line.Value)/256 // a long rule is dear by itself
			}
		}
		for _, line := range section.Agents {
			name := syntax.Name(line.Value)
			scans[name] = min(scans[name]+count, int(match.Limit))
		}
	}
	return scans
}

// sampleStarDisallows returns some URLs that the * group forbids, unless it forbids
// all: then the file is a list of guests, whose groups are meant to differ.
func (l *linter) sampleStarDisallows(text string) (samples []sample) {
	const enough = 20
	star := l.file.Group("*")
	if star == nil || !star.Check(robotstxt.NewURL("/")).Allowed {
		return nil
	}
	for section := range syntax.Sections(text) {
		if !slices.ContainsFunc(section.Agents, isStar) {
			continue
		}
		for _, line := range section.Members {
			if line.Field != syntax.Disallow || len(line.Value) > 200 {
				continue
			}
			s := sampleOf(line.Value)
			if result, ok := l.check(star, l.scans["*"], s); ok && !result.Allowed {
				samples = append(samples, s)
			}
			if len(samples) == enough || l.budget.Spent() {
				return samples
			}
		}
	}
	return samples
}

// checkLostStarRules finds a group that seems meant to add to *. One that repeats
// any of its rules, or that allows everything in so many words, was thought about.
func (l *linter) checkLostStarRules(line syntax.Line, name string, forbidden []sample) bool {
	if bot := l.botNamed(name); len(forbidden) == 0 || l.allowedAll[name] || bot != nil && (bot.Class != agent.Crawler || bot.Traits&agent.IgnoresStar != 0) {
		return false
	}
	group, scans := l.file.Group(name), l.scans[name]
	for _, s := range forbidden {
		if result, ok := l.check(group, scans, s); !ok || result.Line.Number != 0 {
			return false
		}
	}
	l.add(line, "loses-star-rules", serious,
		fmt.Sprintf(`A bot's own group replaces *, so this bot may fetch what * forbids, such as "%s".`, forbidden[0].rule),
		`Repeat the rules of * in this group. If the bot may go there, say so with "Allow: /".`)
	return true
}

// namesAllowedAll returns the names whose only Disallow is an empty one. "Allow: /" needs no list, as it matches.
func namesAllowedAll(text string) map[string]bool {
	isEmpty := func(line syntax.Line) bool { return line.Field.IsRule() && line.Value == "" }
	forbids := func(line syntax.Line) bool { return line.Field == syntax.Disallow && line.Value != "" }
	allowedAll := map[string]bool{}
	for section := range syntax.Sections(text) {
		if slices.ContainsFunc(section.Members, isEmpty) && !slices.ContainsFunc(section.Members, forbids) {
			for _, line := range section.Agents {
				allowedAll[syntax.Name(line.Value)] = true
			}
		}
	}
	return allowedAll
}

func (l *linter) checkDelays(section syntax.Section) {
	// A long delay for one unwanted bot is usually meant.
	tooLong, bindsSearch := time.Hour-1, false
	var ignoresDelay *agent.Bot
	for _, line := range section.Agents {
		bot := l.botNamed(syntax.Name(line.Value))
		if isStar(line) || bot != nil && bot.Traits&agent.SearchEngine != 0 {
			tooLong, bindsSearch = time.Minute, true
		}
		if ignoresDelay == nil && bot != nil && bot.Traits&agent.IgnoresCrawlDelay != 0 {
			ignoresDelay = bot
		}
	}
	inForce := l.delaysInForce(section)
	for _, line := range section.Members {
		delay, _ := line.Delay()
		if delay > 0 && ignoresDelay != nil {
			l.add(line, "ignored-delay", serious,
				fmt.Sprintf("%s does not read this line. As the group names it, it gets 429s, and days of those take a site out of its index.", ignoresDelay.Name),
				fmt.Sprintf("Remove the line from the group of %s, unless you mean to slow it by force.", ignoresDelay.Name))
		}
		if delay > tooLong && inForce[line.Number] {
			l.add(line, "long-delay", severity(bindsSearch), fmt.Sprintf("A crawler can fetch %s, which is too few to keep a site indexed.", pagesADay(delay)),
				"The unit is seconds. "+fixWrite(syntax.CrawlDelay, "10"))
		}
	}
}

// delaysInForce returns the numbers of the lines that set the delay of a section's names.
func (l *linter) delaysInForce(section syntax.Section) map[int]bool {
	numbers := map[int]bool{}
	for _, name := range section.Agents {
		if group := l.file.Group(syntax.Name(name.Value)); group != nil {
			_, line := group.CrawlDelay()
			numbers[line.Number] = true
		}
	}
	return numbers
}

func pagesADay(delay time.Duration) string {
	switch pages := 24 * time.Hour / delay; pages {
	case 0:
		return "less than 1 page a day"
	case 1:
		return "only 1 page a day"
	default:
		return fmt.Sprintf("only %d pages a day", pages)
	}
}
