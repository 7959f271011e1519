// Package ledger owns what must outlast the server: records, claims, sealed
// secrets, leases and events. It decides nothing.
package ledger

import (
	"io"
	"sync"
	"sync/atomic"

	bolt "go.etcd.io/bbolt"
)

// A Ledger is an open ledger. It is safe for concurrent use.
type Ledger struct {
	db        *bolt.DB
	maxEvents uint64
	// decoded has the records that readers have asked for, by their ids.
	decoded sync.Map
	queue   queue
	trouble atomic.Pointer[error]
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

// View runs read against one consistent state. What it is given must not be changed.
func (l *Ledger) View(read func(*Tx)) error {
	return l.db.View(func(inner *bolt.Tx) error {
		tx := &Tx{ledger: l, bolt: inner, viewing: true}
		read(tx)
		return tx.err
	})
}

// Update runs change alone. When it returns nil, what change wrote is on disk. What a
// change that fails wrote is dropped. It may be run more than once, and on another
// goroutine; only its last run counts.
func (l *Ledger) Update(change func(*Tx) error) error {
	return l.queue.submit(change, l.commit)
}

// Trouble returns why the last write failed, or nil if it did not.
func (l *Ledger) Trouble() error {
	if err := l.trouble.Load(); err != nil {
		return *err
	}
	return nil
}

// commit runs a batch in one transaction of the file.
func (l *Ledger) commit(batch []*request) error {
	inner, err := l.db.Begin(!l.db.IsReadOnly())
	if err != nil {
		return err
	}
	defer inner.Rollback() //nolint:errcheck // it only fails after a commit
	if len(l.run(inner, batch)) == 0 {
		return nil // a machine that polls costs no sync
	}
	if err = inner.Commit(); err != nil {
		err = l.unwritable(err)
	}
	l.trouble.Store(&err)
	return err
}

// run runs each change of a batch in turn, and returns the writes that stand.
func (l *Ledger) run(inner *bolt.Tx, batch []*request) (writes []write) {
	for _, r := range batch {
		tx := &Tx{ledger: l, bolt: inner}
		if r.err = r.change(tx); tx.err != nil {
			r.err = tx.err
		}
		if r.err != nil {
			tx.undo()
		}
		writes = append(writes, tx.writes...)
	}
	return writes
}
