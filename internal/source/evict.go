package source

import "github.com/hashicorp/golang-lru/v2/simplelru"

const (
	maxFiles = 10_000
	maxBytes = 64 << 20
	// Entries with no file give way first while there are more than this, so
	// that a flood of made-up hosts does not push out the real ones.
	spareEmpty = 1_000
)

// evictor decides which entries the cache keeps. The zero value is empty.
type evictor struct {
	filled, empty *simplelru.LRU[*entry, *File]
	sharers       map[*File]int
	bytes         int
}

func (s *evictor) touch(e *entry) {
	if s.sharers != nil {
		s.filled.Get(e)
		s.empty.Get(e)
	}
}

// put records an entry's file. It returns the entries that must go to make room, and whether that is for their size.
func (s *evictor) put(e *entry, file *File) (dropped []*entry, forSize bool) {
	if s.sharers == nil {
		s.sharers = map[*File]int{}
		// Neither fails, or fills: the loop below drops first.
		s.filled, _ = simplelru.NewLRU(maxFiles+1, s.release)
		s.empty, _ = simplelru.NewLRU[*entry, *File](maxFiles+1, nil)
	}
	s.filled.Remove(e)
	s.empty.Remove(e)
	if file == nil {
		s.empty.Add(e, nil)
	} else {
		s.filled.Add(e, file)
		if s.sharers[file]++; s.sharers[file] == 1 {
			s.bytes += file.size
		}
	}
	for {
		from := s.filled
		tooMany := s.filled.Len()+s.empty.Len() > maxFiles
		switch {
		case tooMany && s.empty.Len() > spareEmpty:
			from = s.empty
		case !tooMany && (s.bytes <= maxBytes || s.filled.Len() == 1):
			return dropped, forSize
		}
		oldest, _, _ := from.RemoveOldest()
		dropped, forSize = append(dropped, oldest), forSize || !tooMany && file != nil
	}
}

func (s *evictor) release(_ *entry, file *File) {
	if s.sharers[file]--; s.sharers[file] == 0 {
		delete(s.sharers, file)
		s.bytes -= file.size
	}
}
