package agent

import "strings"

// The shapes of single words: versions, contacts and product names.

const delimiters = `;,()[]{}|"`

// byteKind is what a byte is to the scanner. The kinds from space on end a word.
type byteKind uint8

const (
	dot byteKind = 1 << iota
	at
	space
	slash
	delimiter
)

var kinds = func() (table [256]byteKind) {
	for c := range ' ' + 1 {
		table[c] = space
	}
	for _, c := range delimiters {
		table[c] = delimiter
	}
	// IIS writes + for a space, and some bots copy it.
	table['+'], table['/'], table['.'], table['@'] = space, slash, dot, at
	return table
}()

// readWord extends hash over the word at start, and says which of dot and at it holds.
func readWord(header string, start int, hash uint64) (end int, _ uint64, holds byteKind) {
	for end = start; end < len(header) && kinds[header[end]] < space; end++ {
		hash = hashByte(hash, header[end])
		holds |= kinds[header[end]]
	}
	return end, hash, holds
}

// skipToken returns the end of a word together with all that follows its slashes, and whether that has a dash.
func skipToken(header string, i int) (end int, dashed bool) {
	for ; i < len(header) && kinds[header[i]]&(space|delimiter) == 0; i++ {
		dashed = dashed || header[i] == '-'
	}
	return i, dashed
}

// skipURL differs from skipToken in that a URL can hold + and commas.
func skipURL(header string, i int) int {
	if length := strings.IndexAny(header[i:], " ;)]"); length >= 0 {
		return i + length
	}
	return len(header)
}

func isNumber(word string) bool {
	for word != "" && word[0]|0x20 == 'v' {
		word = word[1:]
	}
	digits := 0
	for digits < len(word) && isDigit(word[digits]) {
		digits++
	}
	return digits > 0 && (digits == len(word) || strings.Contains(word, "."))
}

func isEmail(word string) bool {
	_, host, found := strings.Cut(word, "@")
	return found && isDomain(host)
}

// isDomain reports whether word ends in what could be a top-level domain.
func isDomain(word string) bool {
	word = strings.TrimRight(word, ".>")
	last := strings.LastIndexByte(word, '.')
	if last < 1 || word[0] == '.' {
		return false
	}
	switch top := word[last+1:]; top {
	case "com", "org", "net", "edu", "gov", "info", "biz", "app", "dev", "xyz", "social", "example":
		return true
	default:
		return len(top) == 2 && top[0] >= 'a' && top[1] >= 'a'
	}
}

// productAt returns the name that starts at start: words up to a version, a delimiter or a contact.
func productAt(header string, start int) string {
	end := start
	for next := start; next < len(header); next = end + 1 {
		wordEnd, _, holds := readWord(header, next, 0)
		word := header[next:wordEnd]
		isContact := strings.HasSuffix(word, ":") || holds != 0 && (holds&at != 0 || isDomain(word))
		if next > start && (word == "" || word == "-" || isContact || isNumber(word) || strings.EqualFold(word, "mozilla")) {
			break
		}
		if end = wordEnd; end == len(header) || header[end] != ' ' {
			break
		}
	}
	return tidyName(header[start:end])
}

// tidyName drops a version that is joined on, as in "FooBot-2.2", so that a new version is the same bot.
func tidyName(name string) string {
	name = strings.TrimRight(name, "_")
	stem := strings.TrimRight(name, "0123456789.")
	if strings.Contains(strings.Trim(name[len(stem):], "."), ".") {
		for _, joint := range [...]string{"-v", "_v", "-", "_", ""} {
			if before, found := strings.CutSuffix(stem, joint); found {
				name = before
				break
			}
		}
	}
	name = strings.Trim(name, "'.:-_")
	return name[:min(len(name), MaxName)]
}
