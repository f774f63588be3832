package accesslog

import (
	"strconv"
	"strings"
	"time"
)

const combinedTime = "02/Jan/2006:15:04:05 -0700"

// parseCombined reads this, with the host of Apache's vhost_combined before it, and any fields after it:
//
//	address ident user [time] "request" status bytes "referer" "user agent"
func parseCombined(line string) (e Entry, err error) {
	head, rest, _ := strings.Cut(line, " [")
	stamp, rest, _ := strings.Cut(rest, "] ")
	request, rest, ok := cutQuoted(rest)
	if !ok {
		return e, errFormat
	}
	if e.Logged, err = time.ParseInLocation(combinedTime, stamp, time.UTC); err != nil {
		return e, errTime
	}
	e.Start, e.Imprecision = e.Logged, time.Second
	e.readHead(head)

	status, rest, _ := strings.Cut(rest, " ")
	size, rest, _ := strings.Cut(rest, " ")
	if e.Status, err = strconv.Atoi(status); err != nil || size == "" {
		return e, errFormat
	}
	if size != "-" {
		if e.Bytes, err = strconv.ParseInt(size, 10, 48); err != nil || e.Bytes < 0 {
			return e, errFormat
		}
	}
	if !strings.HasPrefix(rest, `"`) {
		return e, ErrNoAgent
	}
	_, rest, _ = cutQuoted(rest)
	if e.Agent, _, ok = cutQuoted(rest); !ok {
		return e, errFormat
	}
	if e.Agent == "-" {
		e.Agent = ""
	}
	return e, e.readRequest(request)
}

func (e *Entry) readHead(head string) {
	first, rest, _ := strings.Cut(head, " ")
	second, rest, _ := strings.Cut(rest, " ")
	if e.Address = first; second != "-" && strings.HasPrefix(rest, "- ") {
		e.Host, e.Address, rest = first, second, rest[2:]
	}
	e.Authorized = rest != "-"
}

func (e *Entry) readRequest(request string) error {
	e.Method, e.Target, _ = strings.Cut(request, " ")
	if end := strings.LastIndex(e.Target, " HTTP/"); end >= 0 {
		e.Target = e.Target[:end]
	}
	if !strings.HasPrefix(e.Target, "/") && !strings.Contains(e.Target, "://") {
		return ErrNoRequest
	}
	return nil
}

// cutQuoted returns the quoted field at the start of text, and what follows its space.
func cutQuoted(text string) (field, rest string, ok bool) {
	text, ok = strings.CutPrefix(text, `"`)
	end := strings.IndexByte(text, '"')
	if !ok || end < 0 {
		return "", "", false
	}
	if strings.IndexByte(text[:end], '\\') < 0 {
		return text[:end], strings.TrimPrefix(text[end+1:], " "), true
	}
	// nginx writes \x22 for a quote, and Apache \". Both are Go's escapes.
	var unescaped strings.Builder
	for text != "" && text[0] != '"' {
		value, _, tail, err := strconv.UnquoteChar(text, '"')
		if text[0] != '\\' || err != nil || value > 0xff {
			value, tail = rune(text[0]), text[1:]
		}
		unescaped.WriteByte(byte(value))
		text = tail
	}
	return unescaped.String(), strings.TrimPrefix(strings.TrimPrefix(text, `"`), " "), text != ""
}
