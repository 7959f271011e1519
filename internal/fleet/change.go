package fleet

import (
	"errors"
	"time"

	"github.com/rackwake/rackwake/internal/ledger"
)

// A moment is the site and the ledger as one request sees them.
type moment struct {
	*view
	tx  *ledger.Tx
	now time.Time
	// server is this one's name.
	server string
	events []notice
}

// read runs a function that changes nothing, not even the records that it is given.
func (f *Fleet) read(read func(*moment)) error {
	// The view first: the records that it names are then in the transaction.
	v := f.view.Load()
	return f.ledger.View(func(tx *ledger.Tx) { read(f.moment(v, tx)) })
}

// glance is read for what may lag a second behind other servers.
func (f *Fleet) glance(read func(*moment)) error {
	v := f.view.Load()
	return f.ledger.Glance(func(tx *ledger.Tx) { read(f.moment(v, tx)) })
}

func (f *Fleet) moment(v *view, tx *ledger.Tx) *moment {
	return &moment{view: v, tx: tx, now: f.Now(), server: f.Name}
}

// ask is read for a question that may be refused.
func (f *Fleet) ask(answer func(*moment) *Refusal) error {
	var refusal *Refusal
	if err := f.read(func(at *moment) { refusal = at.hedge(answer(at)) }); err != nil || refusal == nil {
		return err
	}
	return refusal
}

// change runs decide in one transaction. What decide wrote is committed even if it
// refuses: a claim that must wait is still bound. Nothing is returned, or logged,
// before the commit. decide may be run again, and must then start its results afresh.
func (f *Fleet) change(decide func(*moment) *Refusal) error {
	var m *moment
	var refusal *Refusal
	err := f.ledger.Update(func(tx *ledger.Tx) error {
		m = f.moment(f.view.Load(), tx)
		if refusal = m.hedge(decide(m)); f.understudy {
			return errRehearsed
		}
		return nil
	})
	if err != nil && !errors.Is(err, errRehearsed) {
		return err
	}
	for _, e := range m.events {
		f.note(e)
	}
	if refusal != nil {
		return refusal
	}
	return nil
}
