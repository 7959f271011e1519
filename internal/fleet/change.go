package fleet

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rackwake/rackwake/internal/ledger"
	"github.com/rackwake/rackwake/internal/mac"
)

// The kinds of event that go in the ledger.
const (
	eventLeased        ledger.EventKind = "leased"
	eventDeclined      ledger.EventKind = "declined"
	eventInstalling    ledger.EventKind = "installing"
	eventInstalled     ledger.EventKind = "installed"
	eventSpared        ledger.EventKind = "spared"
	eventClaimed       ledger.EventKind = "claimed"
	eventContested     ledger.EventKind = "contested"
	eventApproved      ledger.EventKind = "approved"
	eventDelivered     ledger.EventKind = "delivered"
	eventPublished     ledger.EventKind = "published"
	eventReady         ledger.EventKind = "ready"
	eventFailed        ledger.EventKind = "failed"
	eventReprovisioned ledger.EventKind = "reprovisioned"
	eventCancelled     ledger.EventKind = "cancelled"
	eventRetired       ledger.EventKind = "retired"
	eventRemoved       ledger.EventKind = "removed"
	eventForgotten     ledger.EventKind = "forgotten"
	eventRestored      ledger.EventKind = "restored"
	eventNewCluster    ledger.EventKind = "new-cluster"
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

// audit adds an event about a record, or about none if r is zero.
func (at *moment) audit(r ledger.Record, kind ledger.EventKind, format string, args ...any) {
	e := ledger.Event{Time: at.now, Record: r.ID, Machine: r.Name, Kind: kind, Message: fmt.Sprintf(format, args...)}
	at.tx.AddEvent(e)
	nics := r.MACs
	if m := at.ByName(r.Name); nics == nil && m != nil {
		nics = m.MACs
	}
	at.events = append(at.events, notice{e, nics})
}

// A notice is an event with its machine's MACs, if it has a machine.
type notice struct {
	ledger.Event
	nics []mac.Addr
}

// note logs and times an event.
func (f *Fleet) note(e notice) {
	f.time(e.Event)
	log := f.Log.Info
	if slices.Contains([]ledger.EventKind{eventContested, eventFailed, eventSpared, eventDeclined, eventProblem}, e.Kind) {
		log = f.Log.Warn
	}
	if len(e.nics) == 0 {
		log(string(e.Kind), "message", e.Message)
		return
	}
	log(string(e.Kind), "machine", e.Machine, "mac", e.nics[0], "message", e.Message)
}
