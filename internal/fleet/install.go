package fleet

import (
	"cmp"
	"fmt"
	"time"

	"github.com/rackwake/rackwake/internal/keyring"
	"github.com/rackwake/rackwake/internal/ledger"
	"github.com/rackwake/rackwake/internal/mac"
	"github.com/rackwake/rackwake/internal/problem"
)

const (
	// maxFailures is how often an install may fail before it stops.
	maxFailures = 3
	// permitWindow is how long a reprovision lifts the guard.
	permitWindow = 24 * time.Hour
)

func installDue(g ledger.Generation) bool {
	return g.State == ledger.Armed || g.State == ledger.Installing
}

// installed reports whether the machine's generation is on a disk.
func (m member) installed() bool {
	g := m.record.Generation
	return !installDue(g) && g.Entry != nil && g.Entry.Disk != ""
}

// spared reports whether the guard has refused the disk that the machine is to have.
func (m member) spared() bool {
	g := m.record.Generation
	return !m.Diskless() && installDue(g) && g.Install.Spared == string(m.Disk)
}

// stopped reports whether the machine's install has failed too often to try again.
func (m member) stopped() bool {
	g := m.record.Generation
	return !m.Diskless() && installDue(g) && g.Install.Failures >= maxFailures
}

// mayWipe reports whether the guard is lifted for the machine's disk.
func (m member) mayWipe(now time.Time) bool {
	permit := m.record.Generation.Install.Permit
	return !m.Diskless() && permit.Disk == string(m.Disk) && (permit.Until.IsZero() || now.Before(permit.Until))
}

func dropPermits(r *ledger.Record) {
	r.Generation.Install.Permit = ledger.Permit{}
	if r.Previous != nil {
		r.Previous.Install.Permit = ledger.Permit{}
	}
}

// guarded says why the guard keeps a machine from its install. It is empty if it does not.
func (m member) guarded() string {
	if !m.spared() {
		return ""
	}
	return fmt.Sprintf("%s holds data (%s), so nothing was installed and the machine boots that disk; to wipe it, run `rackwake reprovision %s` and netboot the machine",
		m.Disk, m.record.Generation.Install.Found, m.Name)
}

// failure is what the machine last reported, with what follows from it.
func (m member) failure() string {
	g := m.record.Generation
	switch {
	case m.stopped():
		return fmt.Sprintf("the install failed %d times and has stopped; mend the cause, then run `rackwake reprovision %s`. The last failure: %s", maxFailures, m.Name, g.Failure)
	case g.Failure != "" && installDue(g):
		return fmt.Sprintf("install %d of %d failed: %s", g.Install.Failures, maxFailures, g.Failure)
	}
	return g.Failure
}

// reportInstall takes a report from the live system that holds an install ticket.
func (f *Fleet) reportInstall(caller Caller, t keyring.Ticket, report Report) error {
	return f.change(func(at *moment) *Refusal {
		m, refusal := at.installer(t)
		if refusal != nil {
			return refusal
		}
		g := m.record.Generation
		switch {
		case report.State == OutcomeReady:
			return refuse(Unauthenticated, "an installer cannot report ready; claim a join ticket at /v1/join first")
		case report.State != OutcomeInstalling && report.State != OutcomeInstalled && report.State != OutcomeFailed:
			return refuse(Malformed, `state must be "installing", "installed", or "failed" with a message`)
		case report.State == OutcomeInstalled && g.State == ledger.Installed:
			return nil
		case !installDue(g):
			return m.pastInstall()
		case report.State == OutcomeFailed:
			at.failInstall(&m, t.Attempt, f.scrub(at, m, caller, report.Message))
			return nil
		case g.Install.Running && g.Install.Attempt == t.Attempt:
			// An install that has begun may finish, whatever has changed since.
		case !at.now.Before(t.Expires):
			return refuse(Unauthenticated, "the ticket has expired; netboot the machine again, and raise ticket_ttl if this repeats")
		case t.Disk != string(m.Disk):
			return refuse(Unauthenticated, "%s is no longer to be installed on %s; netboot it again", m.Name, t.Disk)
		case report.State == OutcomeInstalling:
			return at.beginInstall(m, t.Attempt, clip(report.Found), clip(report.Device))
		}
		if report.State == OutcomeInstalled {
			at.endInstall(m)
		}
		return nil
	})
}

// installer returns the machine that an install ticket is still good for.
func (at *moment) installer(t keyring.Ticket) (member, *Refusal) {
	m, refusal := at.holder(t)
	if nic, _ := mac.Parse(t.NIC); refusal == nil && at.ByMAC(nic) != m.Machine {
		return m, refuse(Unauthenticated, "%s no longer has the MAC %s; list it again, or netboot the machine that took its place", m.Name, t.NIC)
	}
	return m, refusal
}

func (m member) pastInstall() *Refusal {
	return refuse(Conflict, "%s is %s already, and states only move forward", m.Name, m.record.Generation.State)
}

// clip makes an installer's few words fit to keep. They never come to nothing.
func clip(text string) string {
	const most = 300
	return problem.Printable(text[:min(len(text), most)])
}

// beginInstall is the guard's verdict on a disk, and what the installer found on it.
func (at *moment) beginInstall(m member, attempt, found, device string) *Refusal {
	g := &m.record.Generation
	if why := at.disagreement(); why != "" && found != "" && m.mayWipe(at.now) {
		return refuse(NotYet, "no disk is wiped while %s", why)
	}
	if g.Install.Running {
		at.failInstall(&m, g.Install.Attempt, "it never ended; the machine lost power, crashed or was reset")
	}
	if m.stopped() {
		return refuse(Conflict, "%s", m.failure())
	}
	if begunOn := g.Install.Permit.Device; found != "" && (!m.mayWipe(at.now) || begunOn != "" && begunOn != device) {
		if !m.spared() {
			g.Install.Spared, g.Install.Found, g.Failure = string(m.Disk), found, ""
			at.tx.PutRecord(m.record)
			at.audit(m.record, eventSpared, "%s holds data (%s)", m.Disk, g.Install.Found)
		}
		return refuse(Conflict, "%s", m.guarded())
	}
	at.retirePrevious(&m)
	g.State, g.Since, g.Failure, g.Entry = ledger.Installing, at.now, "", m.entry()
	g.Install = ledger.Install{Permit: ledger.Permit{Disk: string(m.Disk), Device: device}, Attempt: attempt, Running: true, Failures: g.Install.Failures}
	at.tx.PutRecord(m.record)
	at.audit(m.record, eventInstalling, "on %s, attempt %d of %d", m.Disk, g.Install.Failures+1, maxFailures)
	return nil
}

func (at *moment) endInstall(m member) {
	at.retirePrevious(&m)
	g := &m.record.Generation
	g.State, g.Since, g.Failure, g.Install = ledger.Installed, at.now, "", ledger.Install{}
	g.Entry = cmp.Or(g.Entry, m.entry())
	at.tx.PutRecord(m.record)
	at.audit(m.record, eventInstalled, "on %s", g.Entry.Disk)
}

// failInstall counts a failure, once for each attempt.
func (at *moment) failInstall(m *member, attempt, message string) {
	g := &m.record.Generation
	if g.Install.Attempt == attempt && !g.Install.Running || m.stopped() {
		return
	}
	g.Install.Attempt, g.Install.Running, g.Failure = attempt, false, message
	g.Install.Failures++
	at.tx.PutRecord(m.record)
	at.audit(m.record, eventFailed, "%s", m.failure())
}
