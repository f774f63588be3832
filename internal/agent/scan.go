package agent

import "strings"

// scan is one pass over a header. A header is products (Name/version) and
// comments in brackets; a comment is items between semicolons; an item is words.
type scan struct {
	header string
	words  *dictionary

	marks      mark     // of the whole header
	comments   [16]mark // of each outermost comment, from 1; the last takes the overflow
	candidates [8]candidate
	count      int
	roles      role // of the unlisted words
	own        ownName

	// Where the scanner is.
	comment, opened, depth uint8
	phrase                 int16 // one past where the current run of unlisted words starts, or 0
	started                bool  // a word has been read
	inItem                 bool  // the current item has a word
	afterCompatible        bool
	expectsName            bool // the next item follows "compatible" or "like Gecko"
	borrowed               bool
}

// candidate is a word that may name a bot.
type candidate struct {
	bot        *Bot
	start, end int16
	comment    uint8
	roles      role
	place      place
}

// place is a set of facts about where a word stands.
type place uint8

const (
	leads place = 1 << iota // first in the header
	startsPhrase
	followsCompatible
	versioned
	followsSignature // after the client gave another name and a contact
)

// ownName is the best guess at an unlisted client's product name.
type ownName struct {
	start int16
	rank  uint8
}

const (
	nameAfterContact = iota + 1
	nameBeforeContact
	nameLeading
	nameInBotPosition
)

// run reads the header from an offset to its end.
func (s *scan) run(from int) {
	for i := from; i < len(s.header); {
		switch c := s.header[i]; kinds[c] {
		case space, slash:
			i++
		case delimiter:
			s.delimit(c)
			i++
		default:
			i = s.word(i)
		}
	}
}

// delimit tracks which comment and item the scanner is in.
func (s *scan) delimit(c byte) {
	s.phrase, s.inItem, s.borrowed = 0, false, false
	switch c {
	case '(', '[':
		if s.depth == 0 {
			s.opened = min(s.opened+1, uint8(len(s.comments)-1))
			s.comment, s.afterCompatible, s.expectsName = s.opened, false, false
		}
		s.depth = min(s.depth+1, 100)
	case ')', ']':
		if s.depth = max(s.depth, 1) - 1; s.depth == 0 {
			s.comment, s.afterCompatible, s.expectsName = 0, false, false
		}
	case ';':
		s.expectsName = s.expectsName || s.comments[s.comment]&khtml != 0 && s.comment != 0
	}
}

func (s *scan) addMarks(marks mark) {
	s.marks |= marks
	s.comments[s.comment] |= marks
}

// word reads the word or phrase at start, and returns where to go on.
func (s *scan) word(start int) int {
	end, hash, holds := readWord(s.header, start, hashStart)
	known := s.words.find(hash)
	if known.continues {
		known, end = s.longestPhrase(known, end)
	}
	next, dashed := end, false
	if end < len(s.header) && s.header[end] == '/' {
		next, dashed = skipToken(s.header, end)
	}
	if known.marks != 0 {
		s.browserWord(known.marks, next)
	} else {
		next = s.otherWord(known.bot, start, end, next, holds)
	}
	if dashed && s.contactShape(start, s.header[start:end], s.header[end+1:next], holds) == 0 {
		s.wordAsVersion(end+1, next)
	}
	s.started, s.inItem = true, true
	return next
}

// longestPhrase extends a word to the longest known phrase, as "Windows" to "Windows Phone".
func (s *scan) longestPhrase(first *entry, firstEnd int) (longest *entry, end int) {
	longest, end = first, firstEnd
	for e, i := first, firstEnd; e.continues && i < len(s.header) && kinds[s.header[i]] == space; {
		var hash uint64
		i, hash, _ = readWord(s.header, i+1, hashByte(e.hash, ' '))
		if e = s.words.find(hash); e.bot != nil || e.marks != 0 {
			longest, end = e, i
		}
	}
	return longest, end
}

// browserWord handles a word that browsers send, such as "Gecko".
func (s *scan) browserWord(marks mark, next int) {
	s.phrase, s.expectsName = 0, false
	switch marks {
	case borrowing:
		s.borrowed = true
	case compatible:
		// Only as an item of its own: TVs say "NetCast.TV-2013 Compatible (LGE, ...)".
		if !s.inItem && !strings.HasPrefix(s.header[next:], " (") {
			s.afterCompatible, s.expectsName = true, true
			s.addMarks(compatible)
		}
	default:
		s.borrowed = s.borrowed && s.comment != 0
		// "compatible; MSIE" is a browser's own formula.
		s.afterCompatible = s.afterCompatible && marks&engine == 0
		s.addMarks(marks)
	}
}

// otherWord handles a word that is no part of a browser's vocabulary.
func (s *scan) otherWord(bot *Bot, start, end, next int, holds byteKind) int {
	word, version := s.header[start:end], s.header[min(end+1, next):next]
	if shape := s.contactShape(start, word, version, holds); shape == contact || shape == domain && bot == nil {
		return s.contact(shape, start, next)
	}
	if s.borrowed || strings.HasSuffix(word, "-like") || strings.HasSuffix(word, "-compatible") {
		s.borrowed = s.borrowed && s.comment != 0
		return next
	}
	if bot == nil && (word == "-" || isNumber(word)) {
		s.phrase = 0
		return next
	}

	if bot == nil && holds&dot != 0 {
		bot = s.words.find(hashPhrase(tidyName(word))).bot // "Nutch-1.7"
	}
	c := candidate{bot: bot, start: int16(start), end: int16(end), comment: s.comment, place: s.place(version)}
	if s.phrase == 0 {
		s.phrase = c.start + 1
		if bot == nil || bot.Traits&library == 0 || s.expectsName {
			s.considerName(c)
		}
	}
	if bot == nil {
		c.roles = rolesOf(word)
		s.roles |= c.roles
		if c.bot = s.words.family(word); c.bot == nil {
			c.start = s.phrase - 1
		}
	}
	// "crawler at example dot com" is an address.
	if c.bot != nil || c.roles&botWord != 0 && !strings.HasPrefix(s.header[next:], " at ") {
		s.addCandidate(c)
	}
	if next > end {
		s.phrase = 0
	}
	return next
}

// contactShape tells whether a word is a URL or an e-mail address, a bare domain, or neither.
func (s *scan) contactShape(start int, word, version string, holds byteKind) mark {
	switch {
	case strings.HasSuffix(word, ":") && strings.HasPrefix(version, "/"):
		return contact
	case holds&dot == 0:
		return 0
	case isEmail(word) || hasPrefixFold(word, "www."):
		return contact
	case !isDomain(word) || version != "" && isNumber(version):
		return 0
	case start > 0 && s.header[start-1] == '+':
		return contact
	}
	return domain
}

// contact skips a contact, whose words are never a name.
func (s *scan) contact(shape mark, start, next int) int {
	if shape == domain && (!s.started || s.expectsName) {
		s.considerName(candidate{start: int16(start), place: s.place("")})
	}
	s.phrase = 0
	s.addMarks(shape)
	if shape == contact {
		return skipURL(s.header, next)
	}
	return next
}

// place says where the current word stands.
func (s *scan) place(version string) (p place) {
	if !s.started {
		p |= leads
	}
	if s.phrase == 0 {
		p |= startsPhrase
	}
	if s.afterCompatible {
		p |= followsCompatible
	}
	if version != "" {
		p |= versioned
	}
	if s.marks&contact != 0 && s.own.rank >= nameLeading {
		p |= followsSignature
	}
	return p
}

// considerName rates the first word of a phrase as the start of the client's own name.
func (s *scan) considerName(first candidate) {
	rank := uint8(nameBeforeContact)
	switch {
	case s.expectsName:
		rank, s.expectsName = nameInBotPosition, false
		s.addMarks(botPosition)
		if s.own.rank == nameLeading && s.marks&engine == 0 {
			return // "Foo/1.0 (compatible; Bar)" is Foo
		}
	case first.place&leads != 0:
		rank = nameLeading
	case s.comments[s.comment]&(platform|device) != 0 && s.comment != 0 && first.place&versioned == 0:
		return
	case s.marks&contact != 0:
		rank = nameAfterContact
	}
	// Of the names before a contact, the nearest is the likeliest.
	if rank > s.own.rank || rank == nameBeforeContact && s.own.rank == nameBeforeContact {
		s.own = ownName{first.start, rank}
	}
}

// wordAsVersion reads "Foo/Nutch-1.7" and "Profile/MIDP-2.0", where the version names what the client is built on.
func (s *scan) wordAsVersion(start, end int) {
	word, _, _ := strings.Cut(s.header[start:end], "-")
	word = word[strings.LastIndexByte(word, '/')+1:]
	known := s.words.find(hashPhrase(word))
	s.addMarks(known.marks & (engine | device))
	if known.bot != nil && known.bot.Traits&library != 0 {
		s.addCandidate(candidate{bot: known.bot, comment: s.comment, place: startsPhrase | versioned})
	}
}

func (s *scan) addCandidate(c candidate) {
	if c.bot != nil && c.bot.Traits&inApps != 0 {
		s.marks |= app
	}
	// When full, the last place goes to the newest: a bot's name tends to come after a device's.
	s.count = min(s.count+1, len(s.candidates))
	s.candidates[s.count-1] = c
}
