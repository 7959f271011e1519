package ledger

import (
	"encoding/binary"
	"iter"
	"time"
)

// maxEvents is how many events are kept. The oldest go first.
const maxEvents = 500_000

// An EventKind is one word for what happened.
type EventKind string

// An Event is a line of the audit trail.
type Event struct {
	Time time.Time `json:"time"`
	// Record and Machine are empty for what the operator did to a cluster.
	Record  RecordID  `json:"record,omitempty"`
	Machine string    `json:"machine"`
	Kind    EventKind `json:"kind"`
	Message string    `json:"message"`
}

// AddEvent appends e.
func (tx *Tx) AddEvent(e Event) {
	key := func(n uint64) string { return string(binary.BigEndian.AppendUint64(nil, n)) }
	n := uint64(1)
	if last, _ := events.bucket(tx).Cursor().Last(); last != nil {
		n += binary.BigEndian.Uint64(last)
	}
	events.put(tx, key(n), e)
	if most := tx.ledger.maxEvents; n > most {
		events.delete(tx, key(n-most))
	}
}

// Events yields the events, the newest first.
func (tx *Tx) Events() iter.Seq[Event] {
	return events.backward(tx)
}
