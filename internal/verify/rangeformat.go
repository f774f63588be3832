package verify

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"net/netip"
	"regexp"
	"strings"

	"github.com/caddyrobots/caddy-robots/internal/syntax"
)

const maxListSize = 4 << 20

// prefixInPage finds ranges in a web page, where Amazon publishes its JSON.
var prefixInPage = regexp.MustCompile(`"(?:ipv[46]Prefix|ip(?:v6)?_prefix)"\s*:\s*"([^"]+)"`)

// readRanges parses JSON of any shape, a web page with such JSON in it, or a
// range on each line. It refuses a list that may be incomplete, as every
// missing address would make a true bot an impostor.
func readRanges(r io.Reader) (prefixes []netip.Prefix, err error) {
	body, err := io.ReadAll(io.LimitReader(r, maxListSize+1))
	switch text := strings.TrimSpace(syntax.Decode(body)); {
	case err != nil:
	case len(body) > maxListSize:
		err = errors.New("the list is larger than 4 MiB")
	case strings.IndexAny(text, "{[") == 0:
		prefixes, err = rangesInJSON(text)
	case syntax.LooksLikeWebPage(text):
		prefixes, err = rangesInPage(text)
	default:
		prefixes, err = rangesInLines(text)
	}
	if err != nil || len(prefixes) == 0 {
		return nil, cmp.Or(err, errors.New("the list is empty"))
	}
	for _, prefix := range prefixes {
		if prefix.Bits() < 8 {
			return nil, fmt.Errorf("%s is too wide to be one operator's", prefix)
		}
	}
	return prefixes, nil
}

func rangesInJSON(text string) (prefixes []netip.Prefix, _ error) {
	if !json.Valid([]byte(text)) {
		return nil, errors.New("the JSON is cut short or broken")
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	lists := 0
	for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
		switch token {
		case json.Delim('['):
			lists++
		case json.Delim(']'):
			lists--
		}
		// A lone address is not a list: an error message may quote the caller's.
		value, _ := token.(string)
		if prefix, err := parseRange(value); err == nil && (lists > 0 || strings.Contains(value, "/")) {
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes, nil
}

func rangesInPage(page string) (prefixes []netip.Prefix, _ error) {
	if !strings.Contains(strings.ToLower(page), "</html>") {
		return nil, errors.New("the web page is cut short")
	}
	for _, match := range prefixInPage.FindAllStringSubmatch(html.UnescapeString(page), -1) {
		prefix, err := parseRange(match[1])
		if err != nil {
			return nil, err
		}
		prefixes = append(prefixes, prefix)
	}
	return prefixes, nil
}

func rangesInLines(text string) (prefixes []netip.Prefix, _ error) {
	for line := range syntax.Lines(text) {
		prefix, err := parseRange(line.Text)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", line.Number, err)
		}
		prefixes = append(prefixes, prefix)
	}
	return prefixes, nil
}

func parseRange(text string) (netip.Prefix, error) {
	if ip, err := netip.ParseAddr(text); err == nil {
		return ip.Unmap().Prefix(ip.Unmap().BitLen())
	}
	prefix, err := netip.ParsePrefix(text)
	if err != nil {
		return prefix, fmt.Errorf("%.60q is no address or range", text)
	}
	return prefix.Masked(), nil
}
