package verify

import (
	_ "embed"
	"encoding/csv"
	"strings"
)

// Only methods that the operator itself documents are listed: a wrong one makes a true bot an impostor.
//
//go:embed methods.csv
var methodsCSV string

// Method is how a bot proves its name.
type Method struct {
	// Domains are those under which its addresses have their reverse DNS names.
	Domains []string
	// Ranges are URLs, files and CIDR ranges that together hold its addresses.
	Ranges []string
}

// Published returns the operators' methods, by bot name in lower case.
func Published() map[string]Method {
	rows, err := csv.NewReader(strings.NewReader(methodsCSV)).ReadAll()
	if err != nil {
		panic(err) // the file is embedded, and a test reads it
	}
	split := func(list string) []string { return strings.FieldsFunc(list, func(r rune) bool { return r == '|' }) }
	methods := map[string]Method{}
	for _, row := range rows[1:] {
		for _, bot := range split(row[0]) {
			methods[strings.ToLower(bot)] = Method{split(row[1]), split(row[2])}
		}
	}
	return methods
}
