package ban

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

var hour = Term{time.Hour, time.Hour}

// disk is a journal in a folder of its own, on a fake clock that starts in 2000.
type disk struct {
	*List
	t       *testing.T
	journal *Journal
	path    string
	mu      sync.Mutex
	faults  error
}

func onDisk(t *testing.T, content string, test func(*disk)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		d := &disk{t: t, path: filepath.Join(t.TempDir(), "bans.jsonl")}
		if content != "" {
			d.must(os.WriteFile(d.path, []byte(content), 0o600))
		}
		d.open()
		defer func() { d.journal.Close() }()
		test(d)
	})
}

func (d *disk) must(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

func (d *disk) open() {
	d.List = NewList(10_000)
	d.journal = OpenJournal(d.path, d.List, func(err error) {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.faults = errors.Join(d.faults, err)
	})
	d.journal.Start()
}

func (d *disk) reported(want error) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return errors.Is(d.faults, want)
}

func (d *disk) restart() {
	d.journal.Close()
	d.open()
}

func (d *disk) ban(bot string) {
	d.Impose(time.Now(), Ban{Subject: Subject{Host: "example.org", Bot: bot}, Reason: ForTrap}, hour)
}

func (d *disk) wantBanned(want ...string) {
	d.t.Helper()
	var got []string
	for _, b := range d.InForce(time.Now()) {
		got = append(got, b.Bot)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		d.t.Errorf("banned: got %q, want %q", got, want)
	}
}

func read(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func TestVersion1OpensWhole(t *testing.T) {
	v1 := read(t, "testdata/v1.jsonl")
	onDisk(t, v1, func(d *disk) {
		d.wantBanned("browser", "gptbot")
		if b := d.Find(time.Now(), Subject{"example.org", "gptbot", netip.MustParsePrefix("192.0.2.1/32")}); b == nil || b.Count != 2 {
			t.Errorf("got %+v", b)
		}
		var written bytes.Buffer
		d.must(writeRecords(&written, true, d.Records(time.Now())))
		lines := strings.SplitAfter(v1, "\n")
		for _, line := range slices.Delete(lines, 3, 4) { // the fifth replaces it
			if !strings.Contains(written.String(), line) {
				t.Errorf("lost %s", line)
			}
		}
		if !d.reported(nil) {
			t.Error(d.faults)
		}
	})
}

func TestBansAndUnbansAreSavedWithinTwoSeconds(t *testing.T) {
	onDisk(t, "", func(d *disk) {
		for _, bot := range []string{"a", "b", "c\xff\n\""} {
			d.ban(bot)
			time.Sleep(time.Millisecond)
		}
		d.Lift(time.Now(), Subject{Host: "example.org", Bot: "a"}, true)
		time.Sleep(2 * time.Second)
		onlyRead := &disk{t: t, List: NewList(10)}
		OpenJournal(d.path, onlyRead.List, d.must).Close()
		onlyRead.wantBanned("b", "c\uFFFD\n\"")
	})
}

func TestADamagedFileIsSalvagedAndSetAside(t *testing.T) {
	v1 := read(t, "testdata/v1.jsonl")
	for damage, content := range map[string]string{
		"cut":       v1 + `{"host":"exa`,
		"no header": v1[strings.Index(v1, "\n")+1:],
		"zeros":     strings.Replace(v1, "\n", "\n"+strings.Repeat("\x00", 2*longestLine)+"\n", 1),
	} {
		onDisk(t, content, func(d *disk) {
			d.ban("new")
			d.restart()
			d.wantBanned("browser", "gptbot", "new")
			aside, _ := filepath.Glob(d.path + ".damaged-*")
			if len(aside) != 1 || read(t, aside[0]) != content || !d.reported(errDamaged) {
				t.Errorf("%s: set aside %q, reported %v", damage, aside, d.faults)
			}
		})
	}
}

func TestANewerFileIsLeftAlone(t *testing.T) {
	const newer = `{"format":"caddy-robots-bans","version":2}` + "\nsomething else\n"
	onDisk(t, newer, func(d *disk) {
		d.ban("a")
		time.Sleep(time.Minute)
		d.wantBanned("a")
		if read(t, d.path) != newer || !d.reported(errNewer) {
			t.Errorf("reported %v", d.faults)
		}
	})
}

func TestAFullDiskIsReportedAndCaughtUpWith(t *testing.T) {
	if _, err := os.Stat("/dev/full"); err != nil {
		t.Skip("there is no /dev/full to stand for a full disk")
	}
	v1 := read(t, "testdata/v1.jsonl")
	onDisk(t, v1, func(d *disk) {
		d.must(os.Symlink("/dev/full", d.path+".new"))
		d.ban("a")
		time.Sleep(time.Second)
		if !d.reported(syscall.ENOSPC) || read(t, d.path) != v1 {
			t.Errorf("reported %v", d.faults)
		}
		time.Sleep(retryTime)
		if !strings.Contains(read(t, d.path), `"bot":"a"`) {
			t.Error("the ban was not saved once there was room")
		}
	})
}

func TestTheFileStaysInProportion(t *testing.T) {
	onDisk(t, "", func(d *disk) {
		for range 30 {
			for n := range 100 {
				d.ban(fmt.Sprint(n))
			}
			time.Sleep(time.Hour)
		}
		if lines := strings.Count(read(t, d.path), "\n"); lines > 1400 {
			t.Errorf("%d lines for 100 records", lines)
		}
	})
}

func TestAFullListKeepsBansByHandAndTheNewest(t *testing.T) {
	onDisk(t, "", func(d *disk) {
		d.SetLimit(3)
		d.Impose(time.Now(), Ban{Subject: Subject{Host: Any, Bot: "owners"}, Reason: ByHand}, hour)
		for _, bot := range []string{"a", "b", "c", "d"} {
			d.ban(bot)
			time.Sleep(time.Second)
		}
		d.wantBanned("c", "d", "owners")
		// The file still has those that were dropped, and is read again before it is replaced.
		d.must(readRecords(strings.NewReader(read(t, d.path)), func(b *Ban) {
			if d.Merge(time.Now(), b); b.Bot == "b" {
				d.wantBanned("c", "d", "owners")
			}
		}))
	})
}

func FuzzJournal(f *testing.F) {
	f.Add(read(f, "testdata/v1.jsonl"))
	f.Fuzz(func(t *testing.T, content string) {
		var first, second []*Ban
		_ = readRecords(strings.NewReader(content), func(b *Ban) { first = append(first, b) })
		var written bytes.Buffer
		if err := writeRecords(&written, true, first); err != nil {
			t.Fatal(err)
		}
		if err := readRecords(&written, func(b *Ban) { second = append(second, b) }); err != nil || len(second) != len(first) {
			t.Errorf("%d of %d records came back: %v", len(second), len(first), err)
		}
	})
}
