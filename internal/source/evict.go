package source

import "github.com/hashicorp/golang-lru/v2/simplelru"

const (
	maxFiles = 10_000
	maxBytes = 64 << 20
	// Origins with no file give way first while there are more than this, so
	// that a flood of made-up hosts does not push out the real ones.
	spareEmpty = 1_000
)

// evictor decides which origins a cache keeps. The zero value is empty.
type evictor struct {
	filled, empty *simplelru.LRU[string, *File]
	sharers       map[*File]int
	bytes         int
}

func (s *evictor) touch(origin string) {
	if s.sharers != nil {
		s.filled.Get(origin)
		s.empty.Get(origin)
	}
}

// put records an origin's file, and returns the origins that must go to make room.
func (s *evictor) put(origin string, file *File) (dropped []string) {
	if s.sharers == nil {
		s.sharers = map[*File]int{}
		// Neither fails, or fills: the loop below drops first.
		s.filled, _ = simplelru.NewLRU(maxFiles+1, s.release)
		s.empty, _ = simplelru.NewLRU[string, *File](maxFiles+1, nil)
	}
	s.filled.Remove(origin)
	s.empty.Remove(origin)
	if file == nil {
		s.empty.Add(origin, nil)
	} else {
		s.filled.Add(origin, file)
		if s.sharers[file]++; s.sharers[file] == 1 {
			s.bytes += file.size()
		}
	}
	for {
		from := s.filled
		switch tooMany := s.filled.Len()+s.empty.Len() > maxFiles; {
		case tooMany && s.empty.Len() > spareEmpty:
			from = s.empty
		case !tooMany && (s.bytes <= maxBytes || s.filled.Len() == 1):
			return dropped
		}
		oldest, _, _ := from.RemoveOldest()
		dropped = append(dropped, oldest)
	}
}

func (s *evictor) release(_ string, file *File) {
	if s.sharers[file]--; s.sharers[file] == 0 {
		delete(s.sharers, file)
		s.bytes -= file.size()
	}
}
