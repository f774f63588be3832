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
	if e.Agent, rest, ok = cutQuoted(rest); !ok {
		return e, errFormat
	}
	// Apache logs when a request began, and nginx when it ended.
	took, known := requestTime(rest)
	e.Start, e.Untimed = e.Start.Add(-took), !known
	if e.Agent == "-" {
		e.Agent = ""
	}
	return e, e.readRequest(request)
}

// readHead reads the host, address and user. It starts from the right, as syslog and Docker add a prefix.
func (e *Entry) readHead(head string) {
	if ident := strings.LastIndex(head, " - "); ident >= 0 {
		head, e.Authorized = strings.TrimSuffix(head[:ident], " -"), head[ident:] != " - -"
	} else {
		head, _, _ = strings.Cut(head, " ")
	}
	head, e.Address = cutLastWord(head)
	for strings.HasSuffix(head, ",") { // X-Forwarded-For
		head, e.Address = cutLastWord(head[:len(head)-1])
	}
	_, host := cutLastWord(head)
	if name, port, _ := strings.Cut(host, ":"); strings.Contains(name, ".") && isDigits(port) && !strings.HasSuffix(host, ":") {
		e.Host = host
	}
}

func cutLastWord(text string) (rest, word string) {
	space := strings.LastIndexByte(text, ' ')
	return text[:max(space, 0)], text[space+1:]
}

func isDigits(text string) bool { return strings.Trim(text, "0123456789") == "" }

// requestTime finds nginx's $request_time among the last fields, by its three decimals.
func requestTime(fields string) (_ time.Duration, found bool) {
	for field := range strings.FieldsSeq(fields) {
		field = strings.Trim(strings.TrimPrefix(strings.TrimPrefix(field, "rt="), "request_time="), `"`)
		if seconds, millis, _ := strings.Cut(field, "."); len(millis) == 3 && len(seconds) < 5 && isDigits(seconds+millis) {
			duration, err := time.ParseDuration(field + "s")
			return duration, err == nil
		}
	}
	return 0, false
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
