// Package source loads robots.txt files, and holds them while they are in use.
package source

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"hash/maphash"
	"weak"

	"github.com/cespare/xxhash/v2"

	"github.com/caddyrobots/caddy-robots/internal/lru"
	"github.com/caddyrobots/caddy-robots/internal/syntax"
	"github.com/caddyrobots/caddy-robots/robotstxt"
)

// File is one version of a robots.txt: the bytes served, and the same bytes compiled.
type File struct {
	Rules *robotstxt.File
	Tags  Tags
	ETag  string
	Body  []byte
	// Fingerprint changes with the names and rules, but not with comments or layout.
	Fingerprint uint64
}

// Compiled returns the rules. A nil file has none.
func (f *File) Compiled() *robotstxt.File {
	if f == nil {
		return nil
	}
	return f.Rules
}

func (f *File) size() int { return len(f.Body) + f.Rules.Size() + f.Tags.Size() }

// Compiler turns what a source holds into what is served. Hosts with the same text share one File.
type Compiler struct {
	compiled  *lru.Table[uint64, weak.Pointer[File]]
	additions Additions
	seed      maphash.Seed
	onNew     func(origin, text string)
}

// NewCompiler returns a compiler that calls onNew for each text that it does not already hold.
func NewCompiler(additions Additions, onNew func(origin, text string)) *Compiler {
	return &Compiler{lru.New[uint64, weak.Pointer[File]](maxFiles), additions, maphash.MakeSeed(), onNew}
}

// Compile returns the file for body, which comes from origin.
func (c *Compiler) Compile(origin string, body []byte) (*File, error) {
	hash := maphash.Bytes(c.seed, body)
	known, _ := c.compiled.Get(hash)
	if file := known.Value(); file != nil {
		return file, nil
	}
	if len(body) > robotstxt.MaxSize {
		return nil, robotstxt.ErrTooLarge
	}
	// Crawlers do not read UTF-16, and must be able to read what is enforced on them.
	written, text := c.additions.apply(syntax.Decode(body))
	served := []byte(text)
	if bytes.HasSuffix(body, served) {
		served = bytes.Clone(body) // as written, with any UTF-8 byte order mark
	}
	rules, err := robotstxt.Parse(served)
	if err != nil {
		return nil, err
	}
	digest := sha256.Sum256(served)
	file := &File{Rules: rules, ETag: fmt.Sprintf(`"%x"`, digest[:12]), Body: served, Fingerprint: fingerprint(text)}
	if c.additions.RobotsTag {
		file.Tags = compileTags(text)
	}
	c.compiled.Put(hash, weak.Make(file))
	c.onNew(origin, written)
	return file, nil
}

func fingerprint(text string) uint64 {
	hash := xxhash.New()
	for line := range syntax.Lines(text) {
		if line.Field == syntax.UserAgent || line.Field.IsRule() {
			_, _ = hash.WriteString(line.Field.String()) // a hash takes all
			_, _ = hash.WriteString(line.Value)
		}
	}
	return hash.Sum64()
}

// compileMissing returns the file of a site that has none of its own: nil, unless there are additions.
func (c *Compiler) compileMissing(origin string) (*File, error) {
	if c.additions.Append == "" && c.additions.Trap == "" {
		return nil, nil
	}
	return c.Compile(origin, nil)
}
