package agent

import "strings"

// How strongly a sighting claims to be the client's name. Of equals, the first wins.
const (
	claimNone    = iota
	claimLibrary // python-requests
	claimGeneric // a lone "bot"
	claimName
	claimOverride
)

// weigh decides who the client is. In doubt it prefers a browser to a tool, and a tool to a crawler.
func (s *scan) weigh() Client {
	if s.marks&(device|khtml|safari) == device|khtml {
		s.marks |= app
	}
	var best *sighting
	strongest := claimNone
	for i := range s.sighted {
		if claim := s.claim(&s.sightings[i]); claim > strongest {
			best, strongest = &s.sightings[i], claim
		}
	}
	switch {
	case best == nil:
		return s.unlisted()
	case best.bot == nil:
		name := s.nameOf(best)
		if strongest == claimGeneric && s.own.rank != 0 {
			name = s.ownName()
		}
		return Client{Class: Crawler, Name: name}
	case best.bot.isFamily():
		return Client{Class: best.bot.Class, Name: s.nameOf(best), Bot: best.bot}
	case strongest == claimLibrary && best.bot.Class == Tool && s.own.rank >= nameLeading && s.own.start != best.start:
		return s.namedTool()
	}
	return Client{Class: best.bot.Class, Name: best.bot.Name, Bot: best.bot}
}

func (s *scan) unlisted() Client {
	hinted := s.roles&(fetchWord|toolWord) != 0 || s.marks&domain != 0
	if s.looksLikeBrowser() && !s.declaresItself() && (s.isPersonal() || !hinted) {
		return Client{Class: Browser}
	}
	return s.namedTool()
}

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

// declaresItself reports whether the header has what only bots add to one.
func (s *scan) declaresItself() bool { return s.marks&(contact|announced) != 0 }

// isPersonal reports whether the header is that of a device or an app, whose names can be any word.
func (s *scan) isPersonal() bool { return s.marks&(device|app) != 0 }

// describesDevice reports whether the sighting stands where a model's name does.
func (s *scan) describesDevice(seen *sighting) bool {
	if seen.comment == 0 || seen.place&followsCompatible != 0 {
		return false
	}
	around := s.comments[seen.comment]
	return around&(device|app) != 0 || s.isPersonal() && around&(contact|announced) == 0
}

func (s *scan) claim(seen *sighting) int {
	if seen.bot == nil {
		switch {
		case !s.believesBotWord(seen):
			return claimNone
		case isGeneric(s.header[seen.start:seen.end]):
			return claimGeneric
		}
		return claimName
	}
	switch traits := seen.bot.Traits; {
	case !s.believesListed(seen):
		return claimNone
	case traits&overrides != 0:
		return claimOverride
	case seen.place&followsSignature != 0 && traits&library == 0:
		return claimNone
	case traits&library != 0:
		return claimLibrary
	}
	return claimName
}

// believesListed reports whether a catalogued name is meant as that bot's name here.
func (s *scan) believesListed(seen *sighting) bool {
	hasVersion := seen.place&versioned != 0
	if seen.bot.Traits&anywhere != 0 {
		// An app can share its name with its maker's crawler.
		mayBeApp := s.marks&app != 0 && !s.declaresItself() && seen.bot.Class == Crawler && seen.bot.Traits&(overrides|SearchEngine) == 0
		return !mayBeApp && (hasVersion || !s.describesDevice(seen))
	}
	isOwnName := seen.place&leads != 0 || s.own.rank != 0 && s.own.start == seen.start
	// Any other name could as well be an app's, so it needs the place of a bot's name.
	switch {
	case s.describesDevice(seen) || seen.place&startsPhrase == 0 && !hasVersion:
		return false
	case seen.place&followsCompatible != 0 || s.marks&contact != 0:
		return hasVersion || isOwnName || s.looksLikeBrowser()
	case s.marks&announced != 0 && isOwnName:
		return true
	case seen.bot.isFamily():
		return false
	case seen.bot.Traits&inApps != 0 && !s.looksLikeBrowser():
		return hasVersion || isOwnName
	case s.isPersonal():
		return seen.place&leads != 0 && seen.bot.Class != Crawler && !s.looksLikeBrowser()
	}
	if s.looksLikeBrowser() {
		return seen.place&leads != 0 || describe(s.header[seen.start:seen.end]) != 0
	}
	return hasVersion || isOwnName
}

// believesBotWord reports whether the client really calls itself a bot.
func (s *scan) believesBotWord(seen *sighting) bool {
	emphatic := seen.place&versioned != 0 || seen.roles&crawlWord != 0
	switch {
	case s.describesDevice(seen):
		return emphatic && s.comments[seen.comment]&contact != 0
	case s.declaresItself():
		return true
	case s.isPersonal():
		return emphatic && s.marks&app == 0 && seen.place&leads == 0 && s.looksLikeBrowser()
	case seen.comment != 0 && s.comments[seen.comment]&platform != 0 && s.looksLikeBrowser():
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

func (s *scan) nameOf(seen *sighting) string {
	// The name can go on after the word that gave the bot away: "Foo Bot Pro/1.0".
	whole := productAt(s.header, int(seen.start))
	if rest := s.header[int(seen.start)+len(whole):]; len(whole) >= int(seen.end-seen.start) && strings.HasPrefix(rest, "/") {
		return whole
	}
	return tidyName(s.header[seen.start:seen.end])
}

func (s *scan) ownName() string {
	if s.own.rank == 0 {
		return ""
	}
	return productAt(s.header, int(s.own.start))
}
