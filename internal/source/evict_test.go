package source

import (
	"slices"
	"testing"
)

func TestTheLeastUsedHostIsDropped(t *testing.T) {
	var s evictor
	shared, entries := &File{size: 1 << 20}, make([]entry, maxFiles) // the file is counted once
	for i := range entries {
		if dropped, _ := s.put(&entries[i], shared); dropped != nil {
			t.Fatalf("host %d dropped %v", i, dropped)
		}
	}
	s.touch(&entries[0])
	if dropped, forSize := s.put(new(entry), shared); !slices.Equal(dropped, []*entry{&entries[1]}) || forSize {
		t.Errorf("dropped %v", dropped)
	}
}

func TestTheCacheIsBoundedInBytes(t *testing.T) {
	var s evictor
	a, b := new(entry), new(entry)
	s.put(a, &File{size: 30 << 20})
	s.put(b, &File{size: 30 << 20})
	if dropped, _ := s.put(a, &File{size: 30 << 20}); dropped != nil {
		t.Errorf("a new version dropped %v", dropped)
	}
	if dropped, forSize := s.put(new(entry), &File{size: 30 << 20}); !slices.Equal(dropped, []*entry{b}) || !forSize {
		t.Errorf("dropped %v", dropped)
	}
}

func TestHostsWithNoFileDoNotPushOutOnesThatHave(t *testing.T) {
	var s evictor
	filled := new(entry)
	s.put(filled, new(File))
	for range 3 * maxFiles {
		if dropped, _ := s.put(new(entry), nil); slices.Contains(dropped, filled) {
			t.Fatal("the real host was dropped")
		}
	}
	if held := s.filled.Len() + s.empty.Len(); held != maxFiles {
		t.Errorf("%d hosts are held", held)
	}
}
