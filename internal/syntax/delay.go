package syntax

import (
	"strconv"
	"strings"
	"time"
)

// maxDelay keeps sums of delays far from overflow.
const maxDelay = 365 * 24 * time.Hour

// Delay returns the time between requests that a Crawl-delay or Request-rate line asks for.
func (l Line) Delay() (time.Duration, bool) {
	switch l.Field {
	case CrawlDelay:
		seconds, ok := parseSeconds(l.Value)
		return toDuration(seconds), ok
	case RequestRate:
		count, period, _ := strings.Cut(l.Value, "/")
		requests, countOK := parseNumber(count)
		seconds, periodOK := parseSeconds(period)
		if countOK && periodOK && requests > 0 {
			return toDuration(seconds / requests), true
		}
	}
	return 0, false
}

var unitSeconds = map[string]float64{
	"": 1, "s": 1, "sec": 1, "second": 1, "seconds": 1, "ms": 0.001, "m": 60, "h": 3600, "d": 86400,
}

func parseSeconds(s string) (float64, bool) {
	s = strings.ToLower(s)
	digits := strings.TrimRight(s, "abcdefghijklmnopqrstuvwxyz")
	number, ok := parseNumber(digits)
	unit, known := unitSeconds[s[len(digits):]]
	return number * unit, ok && known
}

// parseNumber takes plain decimals only; ParseFloat alone would take "inf" and "1e9".
func parseNumber(s string) (float64, bool) {
	s = strings.Replace(TrimSpace(s), ",", ".", 1)
	if strings.Trim(s, "0123456789.") != "" {
		return 0, false
	}
	number, err := strconv.ParseFloat(s, 64)
	return number, err == nil
}

func toDuration(seconds float64) time.Duration {
	return time.Duration(min(seconds, maxDelay.Seconds()) * float64(time.Second))
}
