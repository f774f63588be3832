package challenge

import (
	_ "embed"
	"encoding/csv"
	"strings"

	"golang.org/x/text/language"

	"github.com/caddyrobots/caddy-robots/internal/lru"
)

// The translations are model-written, and corrections are welcome. The first row is the default.
//
//go:embed languages.csv
var languagesCSV string

// translation is a row of that file.
type translation struct{ tag, dir, title, check, ban, button string }

var languages, matcher = func() (all []translation, _ language.Matcher) {
	rows, err := csv.NewReader(strings.NewReader(languagesCSV)).ReadAll()
	if err != nil {
		panic(err) // the file is embedded, and a test reads it
	}
	var tags []language.Tag
	for _, row := range rows[1:] {
		all, tags = append(all, translation{row[0], row[1], row[2], row[3], row[4], row[5]}), append(tags, language.MustParse(row[0]))
	}
	return all, language.NewMatcher(tags)
}()

// matched remembers the language of each header, as matching one takes as long as the rest of a request.
var matched = lru.New[string, int](1024)

// languageOf returns the index of the language that suits an Accept-Language header.
func languageOf(header string) int {
	const longest = 128
	if header == "" {
		return 0
	}
	if len(header) > longest {
		header = header[:max(0, strings.LastIndexByte(header[:longest], ','))]
	}
	index, found := matched.Get(header)
	if !found {
		wanted, _, _ := language.ParseAcceptLanguage(header) // a bad header wants nothing
		_, index, _ = matcher.Match(wanted...)
		matched.Put(strings.Clone(header), index)
	}
	return index
}
