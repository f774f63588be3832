package agent

import "strings"

// How strong the evidence is that a candidate is the client's name. Of equals, the first wins.
const (
	noEvidence      = iota
	libraryEvidence // python-requests
	genericEvidence // a lone "bot"
	nameEvidence
	overridingEvidence
)

// classify decides who the client is. In doubt it prefers a browser to a tool, and a tool to a crawler.
func (s *scan) classify() Client {
	if s.marks&(device|khtml|safari) == device|khtml {
		s.marks |= app
	}
	var best *candidate
	strongest := noEvidence
	for i := range s.count {
		if evidence := s.evidence(&s.candidates[i]); evidence > strongest {
			best, strongest = &s.candidates[i], evidence
		}
	}
	switch {
	case best == nil:
		return s.classifyUnlisted()
	case best.bot == nil:
		name := s.nameOf(best)
		if strongest == genericEvidence && s.own.rank != 0 {
			name = s.ownName()
		}
		return Client{Class: Crawler, Name: name}
	case best.bot.isFamily():
		return Client{Class: best.bot.Class, Name: s.nameOf(best), Bot: best.bot}
	case strongest == libraryEvidence && best.bot.Class == Tool && s.own.rank >= nameLeading && s.own.start != best.start:
		return s.namedTool()
	}
	return Client{Class: best.bot.Class, Name: best.bot.Name, Bot: best.bot}
}

// classifyUnlisted classes a header that names no bot.
func (s *scan) classifyUnlisted() Client {
	hinted := s.roles&(fetchWord|toolWord) != 0 || s.marks&domain != 0
	if s.looksLikeBrowser() && !s.hasBotSignature() && (s.isDeviceOrApp() || !hinted) {
		return Client{Class: Browser}
	}
	return s.namedTool()
}

// namedTool returns a tool or a fetcher under the client's own name.
func (s *scan) namedTool() Client {
	if s.roles&fetchWord != 0 {
		return Client{Class: Fetcher, Name: s.ownName()}
	}
	return Client{Class: Tool, Name: s.ownName()}
}

func (s *scan) looksLikeBrowser() bool {
	if s.marks&engine != 0 {
		return true
	}
	// Cut and home-made headers lack an engine, but then name no other product.
	return s.marks&mozilla != 0 && (s.marks&device != 0 || s.marks&platform != 0 && s.own.rank == 0)
}

// hasBotSignature reports whether the header has what only bots add to one.
func (s *scan) hasBotSignature() bool { return s.marks&(contact|botPosition) != 0 }

// isDeviceOrApp reports whether the header is that of a device or an app, whose names can be any word.
func (s *scan) isDeviceOrApp() bool { return s.marks&(device|app) != 0 }

// describesDevice reports whether the candidate stands where a model's name does.
func (s *scan) describesDevice(c *candidate) bool {
	if c.comment == 0 || c.place&followsCompatible != 0 {
		return false
	}
	around := s.comments[c.comment]
	return around&(device|app) != 0 || s.isDeviceOrApp() && around&(contact|botPosition) == 0
}

// evidence rates a candidate.
func (s *scan) evidence(c *candidate) int {
	if c.bot == nil {
		switch {
		case !s.callsItselfABot(c):
			return noEvidence
		case isGeneric(s.header[c.start:c.end]):
			return genericEvidence
		}
		return nameEvidence
	}
	switch traits := c.bot.Traits; {
	case !s.meansListedBot(c):
		return noEvidence
	case traits&overrides != 0:
		return overridingEvidence
	case c.place&followsSignature != 0 && traits&library == 0:
		return noEvidence
	case traits&library != 0:
		return libraryEvidence
	}
	return nameEvidence
}

// meansListedBot reports whether a catalogued name is meant as that bot's name here.
// classify_test.go has a header for each outcome.
func (s *scan) meansListedBot(c *candidate) bool {
	hasVersion := c.place&versioned != 0
	if c.bot.Traits&anywhere != 0 {
		// An app can share its name with its maker's crawler.
		mayBeApp := s.marks&app != 0 && !s.hasBotSignature() && c.bot.Class == Crawler && c.bot.Traits&(overrides|SearchEngine) == 0
		return !mayBeApp && (hasVersion || !s.describesDevice(c))
	}
	isOwnName := c.place&leads != 0 || s.own.rank != 0 && s.own.start == c.start
	// Any other name could as well be an app's, so it needs the place of a bot's name.
	switch {
	case s.describesDevice(c) || c.place&startsPhrase == 0 && !hasVersion:
		return false
	case c.place&followsCompatible != 0 || s.marks&contact != 0:
		return hasVersion || isOwnName || s.looksLikeBrowser()
	case s.marks&botPosition != 0 && isOwnName:
		return true
	case c.bot.isFamily():
		return false
	case c.bot.Traits&inApps != 0 && !s.looksLikeBrowser():
		return hasVersion || isOwnName
	case s.isDeviceOrApp():
		return c.place&leads != 0 && c.bot.Class != Crawler && !s.looksLikeBrowser()
	}
	if s.looksLikeBrowser() {
		return c.place&leads != 0 || rolesOf(s.header[c.start:c.end]) != 0
	}
	return hasVersion || isOwnName
}

// callsItselfABot reports whether the client really calls itself a bot.
func (s *scan) callsItselfABot(c *candidate) bool {
	emphatic := c.place&versioned != 0 || c.roles&crawlWord != 0
	switch {
	case s.describesDevice(c):
		return emphatic && s.comments[c.comment]&contact != 0
	case s.hasBotSignature():
		return true
	case s.isDeviceOrApp():
		return emphatic && s.marks&app == 0 && c.place&leads == 0 && s.looksLikeBrowser()
	case c.comment != 0 && s.comments[c.comment]&platform != 0 && s.looksLikeBrowser():
		return emphatic
	}
	return true
}

func isGeneric(name string) bool {
	for _, word := range [...]string{"bot", "robot", "crawler", "spider", "scraper", "webcrawler", "web crawler"} {
		if strings.EqualFold(name, word) {
			return true
		}
	}
	return false
}

// nameOf returns the name of a candidate that is not catalogued.
func (s *scan) nameOf(c *candidate) string {
	// The name can go on after the word that gave the bot away: "Foo Bot Pro/1.0".
	whole := productAt(s.header, int(c.start))
	if rest := s.header[int(c.start)+len(whole):]; len(whole) >= int(c.end-c.start) && strings.HasPrefix(rest, "/") {
		return whole
	}
	return tidyName(s.header[c.start:c.end])
}

func (s *scan) ownName() string {
	if s.own.rank == 0 {
		return ""
	}
	return productAt(s.header, int(s.own.start))
}
