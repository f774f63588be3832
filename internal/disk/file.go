package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// The file is open, and so locked, only for each read or write. Several processes can therefore share it.

const (
	// The tables and their values are a stored format: see docs/formats.md before changing one.
	version  = "1"
	lockWait = 5 * time.Second
)

var (
	metaTable, versionKey = []byte("meta"), []byte("version")

	errDamaged = errors.New("the file is damaged")
	errNewer   = errors.New("the file is from a newer release, and is left alone")
)

// Read calls take for each record on disk. The value is valid only during the call.
// An error from take means that the record is damaged; the others are still read.
func (t *Table) Read(take func(key string, value []byte) error) {
	db := t.db
	db.writing.Lock()
	defer db.writing.Unlock()
	if info, err := os.Stat(db.path); err != nil || info.Size() == 0 {
		return // the first write makes the file, or reports why it cannot
	}
	err := db.open(true, func(file *bbolt.DB) error {
		return file.View(func(tx *bbolt.Tx) (damage error) {
			bucket := tx.Bucket([]byte(t.name))
			if err := checkVersion(tx); err != nil || bucket == nil {
				return err
			}
			cursor := bucket.Cursor()
			for key, value := cursor.First(); key != nil; key, value = cursor.Next() {
				if err := take(string(key), value); err != nil {
					damage = fmt.Errorf("%w: %w", errDamaged, err)
				}
			}
			return damage
		})
	})
	if err != nil && !db.damaged {
		db.report(fmt.Errorf("reading the table %s of %s: %w", t.name, db.path, err))
	}
	if errors.Is(err, errDamaged) {
		db.damaged, db.stale = true, true
		db.wakeUp()
	}
}

// save writes records in one transaction. It first sets a damaged file aside.
func (db *DB) save(records []record) error {
	if db.damaged {
		aside := db.path + time.Now().UTC().Format(".damaged-20060102T150405.000000000")
		if err := os.Rename(db.path, aside); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		db.damaged = false
		db.report(fmt.Errorf("%w, and is set aside as %s; a new one gets all that could be read", errDamaged, aside))
	}
	if err := os.MkdirAll(filepath.Dir(db.path), 0o700); err != nil {
		return err
	}
	err := db.open(false, func(file *bbolt.DB) error {
		return file.Update(func(tx *bbolt.Tx) error {
			if tx.Bucket(metaTable) == nil {
				db.stale = true // the file is new
				records = append(records, record{location{string(metaTable), string(versionKey)}, []byte(version)})
			}
			if err := checkVersion(tx); err != nil {
				return err
			}
			return putAll(tx, records)
		})
	})
	if db.damaged = errors.Is(err, errDamaged); err != nil {
		return fmt.Errorf("writing %s: %w", db.path, err)
	}
	return nil
}

func putAll(tx *bbolt.Tx, records []record) error {
	for _, r := range records {
		bucket, err := tx.CreateBucketIfNotExists([]byte(r.table))
		switch {
		case err != nil:
		case r.value == nil:
			err = bucket.Delete([]byte(r.key))
		default:
			err = bucket.Put([]byte(r.key), r.value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func checkVersion(tx *bbolt.Tx) error {
	if meta := tx.Bucket(metaTable); meta != nil && string(meta.Get(versionKey)) != version {
		return fmt.Errorf("%w: its format has version %.10q", errNewer, meta.Get(versionKey))
	}
	return nil
}

// open locks the file while use runs.
func (db *DB) open(readOnly bool, use func(*bbolt.DB) error) (err error) {
	// On a damaged file bbolt panics, or reads past the end of its memory map.
	var handle *os.File
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			_ = handle.Close() // in case bbolt could not
			err = fmt.Errorf("%w: %v", errDamaged, cause)
		}
	}()
	file, err := bbolt.Open(db.path, 0o600, &bbolt.Options{
		ReadOnly: readOnly, Timeout: lockWait,
		OpenFile: func(name string, flag int, mode os.FileMode) (_ *os.File, err error) {
			handle, err = os.OpenFile(name, flag, mode)
			return handle, err
		},
	})
	if _, ofTheSystem := errors.AsType[syscall.Errno](err); err != nil {
		switch {
		case errors.Is(err, bolterrors.ErrTimeout):
			return fmt.Errorf("another process has held the file for %s", lockWait)
		case ofTheSystem:
			return err
		}
		return fmt.Errorf("%w: %w", errDamaged, err)
	}
	return errors.Join(use(file), file.Close())
}
