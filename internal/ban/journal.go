package ban

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"
)

const (
	// A flood of bans costs a few writes a second.
	gatherTime = 250 * time.Millisecond
	retryTime  = 10 * time.Second
	// Past this, writing the list afresh is as cheap as catching up.
	mostPending = 100_000
)

// Journal keeps a list on disk. It appends each change, and replaces the whole
// file, atomically, at its first write and whenever most of the file is outdated.
type Journal struct {
	list   *List
	report func(error)
	path   string

	mu      sync.Mutex
	pending []*Ban
	dropped bool // pending is not all that changed

	wake, stop, stopped chan struct{}
	unwatch             func()

	// Only the writing goroutine uses these.
	lines      int // in the file, if it is ours to append to; else 0
	setAside   bool
	unreadable bool
}

// OpenJournal reads the file at path into list, and writes nothing until Start.
// Every failure goes to report: none is a reason to stop enforcing.
func OpenJournal(path string, list *List, report func(error)) *Journal {
	j := &Journal{list: list, report: report, path: path, wake: make(chan struct{}, 1)}
	if err := j.read(); err != nil {
		report(err)
	}
	j.unwatch = list.Watch(j.note)
	return j
}

func (j *Journal) read() error {
	file, err := os.Open(j.path)
	if err == nil {
		defer file.Close()
		now := time.Now()
		err = readRecords(file, func(b *Ban) { j.list.Merge(now, b) })
	}
	j.setAside = errors.Is(err, errDamaged)
	j.unreadable = err != nil && !j.setAside && !errors.Is(err, fs.ErrNotExist)
	switch {
	case j.setAside:
		return fmt.Errorf("reading %s: %w; its other lines were read, and it will be set aside", j.path, err)
	case j.unreadable:
		return fmt.Errorf("reading %s: %w; it is left alone, and new bans are not saved", j.path, err)
	}
	return nil
}

func (j *Journal) note(c Change) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if len(j.pending) < mostPending {
		j.pending = append(j.pending, c.Ban)
	} else {
		j.dropped = true
	}
	j.wakeUp()
}

func (j *Journal) wakeUp() {
	select {
	case j.wake <- struct{}{}:
	default:
	}
}

// Start begins writing. Later calls do nothing.
func (j *Journal) Start() {
	if j.stop != nil {
		return
	}
	j.stop, j.stopped = make(chan struct{}), make(chan struct{})
	if j.setAside {
		j.dropped = true
		j.wakeUp()
	}
	go j.run()
}

// Close writes what is pending.
func (j *Journal) Close() {
	j.unwatch()
	if j.stop != nil {
		close(j.stop)
		<-j.stopped
	}
}

func (j *Journal) run() {
	defer close(j.stopped)
	defer j.flush()
	for {
		select {
		case <-j.wake:
		case <-j.stop:
			return
		}
		pause := gatherTime
		if !j.flush() {
			pause = retryTime
		}
		select {
		case <-time.After(pause):
		case <-j.stop:
			return
		}
	}
}

func (j *Journal) flush() (ok bool) {
	j.mu.Lock()
	pending, dropped := j.pending, j.dropped
	j.pending, j.dropped = nil, false
	j.mu.Unlock()

	var err error
	switch {
	case len(pending) == 0 && !dropped:
		return true
	case dropped || j.lines == 0 || j.lines > 2*j.list.Len()+1000:
		err = j.replace()
	default:
		if err = j.append(pending); errors.Is(err, fs.ErrNotExist) {
			err = j.replace()
		}
	}
	if err != nil {
		j.report(err)
		j.mu.Lock()
		defer j.mu.Unlock()
		j.dropped = true
		j.wakeUp()
	}
	return err == nil
}

func (j *Journal) append(bans []*Ban) error {
	file, err := os.OpenFile(j.path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	j.lines += len(bans)
	return save(file, false, bans)
}

func (j *Journal) replace() error {
	// Reading again keeps what another Caddy with this data directory has written, and notices damage.
	wasDamaged := j.setAside
	if err := j.read(); j.unreadable {
		return err
	} else if err != nil && !wasDamaged {
		j.report(err)
	}
	if err := os.MkdirAll(filepath.Dir(j.path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(j.path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name()) // on a full disk, give the room back
	records := j.list.Records(time.Now())
	if err := save(file, true, records); err != nil {
		return err
	}
	if j.setAside {
		if err := os.Rename(j.path, j.path+time.Now().UTC().Format(".damaged-20060102T150405.000000000")); err != nil {
			return err
		}
		j.setAside = false
	}
	j.lines = len(records) + 1
	return os.Rename(file.Name(), j.path)
}

func save(file *os.File, withHeader bool, bans []*Ban) error {
	return errors.Join(writeRecords(file, withHeader, bans), file.Sync(), file.Close())
}
