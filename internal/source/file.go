// Package source loads robots.txt files, and holds them while they are in use.
package source

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"hash/maphash"
	"sync/atomic"
	"weak"

	"github.com/caddyrobots/caddy-robots/internal/grace"
	"github.com/caddyrobots/caddy-robots/internal/lru"
	"github.com/caddyrobots/caddy-robots/internal/syntax"
	"github.com/caddyrobots/caddy-robots/robotstxt"
)

// File is one version of a robots.txt: the bytes served, and the same bytes compiled.
type File struct {
	Rules *robotstxt.File
	Tags  Tags
	// Summary tells for whom the next version is stricter.
	Summary *grace.Rules
	Origins syntax.Origins
	// LeftOut are the names of the block lists that may not be added.
	LeftOut []string
	ETag    string
	Body    []byte
	// original is the bytes before the additions, from which the file is made again if those change.
	original []byte
	size     int
	linted   atomic.Bool
}

// Compiled returns the rules. A nil file has none.
func (f *File) Compiled() *robotstxt.File {
	if f == nil {
		return nil
	}
	return f.Rules
}

// Compile returns the file that is served for a source's bytes.
func Compile(original []byte, additions Additions) (*File, error) {
	if len(original) > robotstxt.MaxSize {
		return nil, robotstxt.ErrTooLarge
	}
	// Crawlers do not read UTF-16, and must be able to read what is enforced on them.
	d := additions.apply(syntax.Decode(original))
	text := d.text
	f := &File{Body: []byte(text), Origins: d.origins, LeftOut: d.leftOut, original: bytes.Clone(original)}
	if bytes.HasSuffix(original, f.Body) {
		f.Body = f.original // as written, with any UTF-8 byte order mark
	} else {
		f.size = len(original)
	}
	var err error
	if f.Rules, err = robotstxt.Parse(f.Body); err != nil {
		return nil, err
	}
	if additions.RobotsTag {
		f.Tags = compileTags(text)
	}
	digest := sha256.Sum256(f.Body)
	f.ETag, f.Summary = fmt.Sprintf(`"%x"`, digest[:12]), grace.Summarize(text, f.Rules)
	f.size += len(f.Body) + f.Rules.Size() + f.Tags.Size() + f.Summary.Size() + 8*len(f.Origins.TrapLines)
	return f, nil
}

// compiler compiles equal bytes with equal additions once, for as long as anything holds the file.
type compiler struct {
	seed     maphash.Seed
	compiled *lru.Table[uint64, weak.Pointer[File]]
}

func (c compiler) compile(original []byte, additions Additions) (*File, error) {
	hash := maphash.Bytes(c.seed, original) ^ maphash.Comparable(c.seed, additions)
	known, _ := c.compiled.Get(hash)
	if file := known.Value(); file != nil {
		return file, nil
	}
	file, err := Compile(original, additions)
	if err == nil {
		c.compiled.Put(hash, weak.Make(file))
	}
	return file, err
}
