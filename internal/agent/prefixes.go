package agent

import "strings"

// Browsers have frozen the start of their header, so the scanner's state after
// it is worked out once. That only saves time: each ends in a delimiter, past
// which the scanner never looks ahead. The first that fits is taken.
var commonPrefixes = [...]string{
	"Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko)",
	"Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 (KHTML, like Gecko)",
	"Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/537.36 (KHTML, like Gecko)",
	"Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/605.1.15 (KHTML, like Gecko)",
	"Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko)",
	"Mozilla/5.0 (Windows NT 10.0; Win64; x64;",
	"Mozilla/5.0 (iPhone;",
	"Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko;",
	"Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko)",
	"Mozilla/5.0 (",
	"",
}

// prefixes has a finished scan for each of commonPrefixes.
type prefixes [len(commonPrefixes)]scan

func scanPrefixes(words *dictionary) *prefixes {
	o := new(prefixes)
	for i, text := range commonPrefixes {
		o[i] = scan{header: text, words: words}
		o[i].run(0)
	}
	return o
}

func (o *prefixes) of(header string) *scan {
	i := 0
	for !strings.HasPrefix(header, commonPrefixes[i]) {
		i++
	}
	return &o[i]
}
