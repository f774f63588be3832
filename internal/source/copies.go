package source

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"sync"

	"github.com/caddyrobots/caddy-robots/internal/disk"
)

// Copies is the last good copy of each list at a URL, on disk.
type Copies struct {
	mu    sync.Mutex
	names map[string][]byte
	table *disk.Table
}

// LoadCopies returns the copies that are on disk, and keeps them there.
func LoadCopies(db *disk.DB) *Copies {
	c := &Copies{names: map[string][]byte{}}
	c.table = db.Table("lists", func(yield func(string, []byte) bool) {
		c.mu.Lock()
		defer c.mu.Unlock()
		maps.All(c.names)(yield)
	})
	c.table.Read(func(key string, names []byte) error {
		c.names[key] = bytes.Clone(names)
		return nil
	})
	return c
}

// copyKey is a hash, as a URL can hold a password.
func copyKey(source string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(source))) }

func (c *Copies) get(source string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return string(c.names[copyKey(source)])
}

func (c *Copies) put(source, names string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.names[copyKey(source)] = []byte(names)
	c.table.Put(copyKey(source), []byte(names))
}
