package agent

import (
	"strings"
)

// dictionary is an open-addressed table of words and phrases. It is keyed by a
// hash that the scanner builds as it reads, so a look-up copies nothing.
// A client that forges a collision gains only what typing the word would.
type dictionary struct {
	slots []entry
	// base has the words that slots lacks. It is nil in the built-in dictionary.
	base     *dictionary
	families []*Bot
	used     int
}

type entry struct {
	hash      uint64
	bot       *Bot
	marks     mark
	continues bool // a longer phrase starts with this one
}

// FNV-1a over bytes folded to lower case.
const (
	hashStart = 14695981039346656037
	hashPrime = 1099511628211
)

func hashByte(hash uint64, c byte) uint64 { return (hash ^ uint64(c|0x20)) * hashPrime }

func hashPhrase(phrase string) uint64 {
	hash := uint64(hashStart)
	for i := range len(phrase) {
		hash = hashByte(hash, phrase[i])
	}
	return hash
}

func newDictionary(bots []Bot) *dictionary {
	l := &dictionary{slots: make([]entry, 1024)}
	for marks, words := range vocabulary {
		for word := range strings.SplitSeq(words, ",") {
			l.add(strings.TrimSpace(word), marks, nil)
		}
	}
	for i := range bots {
		if bots[i].isFamily() {
			l.families = append(l.families, &bots[i])
			continue
		}
		for _, spelling := range bots[i].spellings {
			l.add(spelling, 0, &bots[i])
		}
	}
	return l
}

// extend returns an empty layer over the dictionary, so that a site's own names cost only their own size.
func (l *dictionary) extend() *dictionary {
	return &dictionary{slots: make([]entry, 16), base: l, families: l.families}
}

// grow doubles the table.
func (l *dictionary) grow() {
	old := l.slots
	l.slots = make([]entry, 2*len(old))
	for _, e := range old {
		if e.hash != 0 {
			*l.slot(e.hash) = e
		}
	}
}

func (l *dictionary) add(phrase string, marks mark, bot *Bot) {
	for i := range len(phrase) {
		if phrase[i] == ' ' {
			l.insert(phrase[:i]).continues = true
		}
	}
	e := l.insert(phrase)
	e.marks |= marks
	e.bot = bot
}

func (l *dictionary) insert(phrase string) *entry {
	if 3*l.used >= len(l.slots) {
		l.grow()
	}
	hash := hashPhrase(phrase)
	e := l.slot(hash)
	if e.hash == 0 {
		*e = *l.find(hash)
		e.hash = hash
		l.used++
	}
	return e
}

// find returns the entry with this hash, or an empty one.
func (l *dictionary) find(hash uint64) *entry {
	e := l.slot(hash)
	if e.hash == 0 && l.base != nil {
		return l.base.slot(hash)
	}
	return e
}

// slot returns this layer's entry with a hash, or the empty one where it would go.
func (l *dictionary) slot(hash uint64) *entry {
	mask := uint64(len(l.slots) - 1)
	for i := hash >> 20; ; i++ {
		if e := &l.slots[i&mask]; e.hash == hash || e.hash == 0 {
			return e
		}
	}
}

// family returns the line that stands for unlisted names that start like word.
func (l *dictionary) family(word string) *Bot {
	for _, bot := range l.families {
		stem := bot.Name[:len(bot.Name)-1]
		if len(word) > len(stem) && word[0] == stem[0] && strings.EqualFold(word[:len(stem)], stem) {
			return bot
		}
	}
	return nil
}
