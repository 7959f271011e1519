package ledger

import bolt "go.etcd.io/bbolt"

// KeepEvents sets how many events are kept.
func (l *Ledger) KeepEvents(n uint64) { l.maxEvents = n }

// Commits counts the file's commits.
func (l *Ledger) Commits() (n int) {
	_ = l.db.View(func(tx *bolt.Tx) error { n = tx.ID(); return nil })
	return n
}

// FoldEvery sets how many entries are folded into one.
func (l *Ledger) FoldEvery(n uint64) { l.shared.foldEvery = n }
