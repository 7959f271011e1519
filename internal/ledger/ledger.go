// Package ledger owns what must outlast the server: records, claims, sealed
// secrets, leases and events. It decides nothing.
package ledger

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime/debug"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/rackwake/rackwake/internal/durable"
)

// Format is the version of the layout that this release writes. So far each format
// has only added to the last, so an older ledger needs no more than the new number.
const Format = 2

// A Ledger is an open ledger file. Only one process can have it open.
type Ledger struct {
	db *bolt.DB
}

// Open opens the ledger at path, and makes it if there is none.
func Open(path string) (*Ledger, error) {
	return open(path, false, (*Ledger).prepare)
}

// OpenReadOnly opens a ledger that exists, of any format, to copy it.
func OpenReadOnly(path string) (*Ledger, error) {
	return open(path, true, func(*Ledger) error { return nil })
}

func open(path string, readOnly bool, prepare func(*Ledger) error) (l *Ledger, err error) {
	// bbolt meets a file that was cut short with a fault in its memory map, or a panic.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			l, err = nil, fmt.Errorf("the ledger %s is damaged (%v); put a backup in its place with `rackwake restore`", path, cause)
		}
	}()
	db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: time.Second, ReadOnly: readOnly})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("another server is using %s; stop it, or give this one its own --state-path", path)
	} else if err != nil {
		return nil, fmt.Errorf("cannot open the ledger %s: %w", path, err)
	}
	l = &Ledger{db}
	if err := prepare(l); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot open the ledger %s: %w", path, err), db.Close())
	}
	return l, nil
}

// Reserve keeps servers from opening the ledger at path, which may be damaged or
// missing, until release is called.
func Reserve(path string) (release func(), err error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return func() {}, nil
	} else if err != nil {
		return nil, err
	}
	// This is the lock that bbolt takes.
	if err := durable.TryLock(file); err != nil {
		file.Close()
		return nil, fmt.Errorf("a server is using %s; stop it first", path)
	}
	return func() { file.Close() }, nil
}

func (l *Ledger) prepare() error {
	return l.Update(func(tx *Tx) error {
		for _, name := range []string{string(meta), string(records), string(owners), string(clusters), string(leases), string(lessees), string(nodes), string(retired), string(events)} {
			if _, err := tx.bolt.CreateBucketIfNotExists([]byte(name)); err != nil {
				return err
			}
		}
		if found, _ := meta.get(tx, "format"); found > Format {
			return fmt.Errorf("it has format %d and this release knows only %d; run the release that wrote it", found, Format)
		}
		meta.put(tx, "format", Format)
		return nil
	})
}

// Close waits for open transactions and releases the file.
func (l *Ledger) Close() error {
	return l.db.Close()
}

// Copy writes the file, as of one moment, to where start says for its size.
func (l *Ledger) Copy(start func(size int64) (io.Writer, error)) error {
	return l.db.View(func(tx *bolt.Tx) error {
		w, err := start(tx.Size())
		if err == nil {
			_, err = tx.WriteTo(w)
		}
		return err
	})
}

// View runs read against one consistent state.
func (l *Ledger) View(read func(*Tx)) error {
	return l.db.View(func(inner *bolt.Tx) error {
		tx := &Tx{bolt: inner}
		read(tx)
		return tx.err
	})
}

// Update runs change alone. When it returns nil, what change wrote is on disk;
// otherwise none of it is.
func (l *Ledger) Update(change func(*Tx) error) error {
	inner, err := l.db.Begin(true)
	if err != nil {
		return err
	}
	defer inner.Rollback() //nolint:errcheck // it only fails after a commit
	tx := &Tx{bolt: inner}
	if err := change(tx); tx.err != nil {
		return tx.err
	} else if err != nil || !tx.wrote { // a machine that polls costs no sync
		return err
	}
	return inner.Commit()
}
