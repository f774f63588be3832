// Package robotstxt parses robots.txt files and judges URLs against them.
//
// It follows RFC 9309, and forgives what people really write: byte order marks,
// any line ending, and the typos that Google accepts. No line is an error. Groups
// are compiled by [Parse], so a verdict costs about the length of the URL, not
// the number of rules. All values are safe for concurrent use.
package robotstxt

import (
	"errors"
	"strings"

	"github.com/caddyrobots/caddy-robots/internal/syntax"
)

// MaxSize is the largest file that [Parse] takes, in bytes.
const MaxSize = 4 << 20

// ErrTooLarge is the error for a file of more than [MaxSize] bytes.
var ErrTooLarge = errors.New("robots.txt is larger than the limit of 4 MiB")

// File is a compiled robots.txt.
type File struct {
	groups map[string]*Group
	star   *Group
	size   int
}

// Parse compiles a file. Its only error is [ErrTooLarge].
func Parse(body []byte) (*File, error) {
	if len(body) > MaxSize {
		return nil, ErrTooLarge
	}
	return compile(syntax.Decode(body)), nil
}

// Group returns all that the file says to one name, in any case, or nil if it
// says nothing. It does not fall back: ask for "*" to get the default group.
func (f *File) Group(name string) *Group {
	if name == "*" {
		return f.star
	}
	if len(f.groups) == 0 { // as in many small files
		return nil
	}
	var lower [64]byte
	if len(name) > len(lower) {
		return f.groups[strings.ToLower(name)]
	}
	for i := range len(name) {
		c := name[i]
		if c >= 0x80 {
			return f.groups[strings.ToLower(name)]
		}
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		lower[i] = c
	}
	return f.groups[string(lower[:len(name)])]
}

// Size returns about how many bytes of memory the file holds, for caches.
func (f *File) Size() int { return f.size }
