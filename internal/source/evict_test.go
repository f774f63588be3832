package source

import (
	"slices"
	"strconv"
	"testing"
)

func fileOfSize(t *testing.T, size int) *File {
	t.Helper()
	file, err := NewCompiler(Additions{}, func(_, _ string) {}).Compile("", nil)
	if err != nil {
		t.Fatal(err)
	}
	file.Body = make([]byte, size)
	return file
}

func TestEvictorDropsTheLeastUsedHost(t *testing.T) {
	var s evictor
	shared := fileOfSize(t, 1<<20) // counted once
	for i := range maxFiles {
		if dropped := s.put(strconv.Itoa(i), shared); dropped != nil {
			t.Fatalf("host %d dropped %v", i, dropped)
		}
	}
	s.touch("0")
	if dropped := s.put("new", shared); !slices.Equal(dropped, []string{"1"}) {
		t.Errorf("dropped %v", dropped)
	}
}

func TestEvictorIsBoundedInBytes(t *testing.T) {
	var s evictor
	s.put("a", fileOfSize(t, 30<<20))
	s.put("b", fileOfSize(t, 30<<20))
	if dropped := s.put("a", fileOfSize(t, 30<<20)); dropped != nil {
		t.Errorf("a new version dropped %v", dropped)
	}
	if dropped := s.put("c", fileOfSize(t, 30<<20)); !slices.Equal(dropped, []string{"b"}) {
		t.Errorf("dropped %v", dropped)
	}
}

func TestHostsWithNoFileDoNotPushOutOnesThatHave(t *testing.T) {
	var s evictor
	s.put("real", fileOfSize(t, 1))
	for i := range 3 * maxFiles {
		if slices.Contains(s.put(strconv.Itoa(i), nil), "real") {
			t.Fatal("the real host was dropped")
		}
	}
	if held := s.filled.Len() + s.empty.Len(); held != maxFiles {
		t.Errorf("%d hosts are held", held)
	}
}
