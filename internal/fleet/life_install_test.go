package fleet_test

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/vincent-petithory/dataurl"

	"github.com/rackwake/rackwake/internal/fleet"
	"github.com/rackwake/rackwake/internal/groups"
	"github.com/rackwake/rackwake/internal/ledger"
	"github.com/rackwake/rackwake/internal/render"
)

// goOn is the next thing that a machine would do if all were well. Chance alone would
// seldom get one to ready.
func (w *world) goOn(b *box) {
	r := w.record(b)
	switch last := len(b.tickets) - 1; {
	case b.writing != nil:
		w.endInstall(b)
	case b.disk != "" && r.before(ledger.Installed):
		w.netboot(b)
		w.askGuard(b)
	case last < 0 || b.tickets[last].generation != r.id:
		w.fetchTicket(b)
	case r.delivered.IsZero():
		w.join(b, b.tickets[last], "own")
	case r.state == ledger.Claimed:
		w.reportReady(b, b.tickets[last], "own")
	default:
		w.publish(b)
	}
}

// netboot expects the installer only while an install is due, and the disk ever after.
func (w *world) netboot(b *box) {
	r := w.record(b)
	w.note("%s netboots", b.name)
	b.writing = nil
	script, err := w.rig.Ask(groups.IPXE, b.nic)
	config, refusal := w.rig.Installer(b.nic, fleet.Peer{})
	if !b.listed {
		w.expect(err, fleet.Unlisted)
		w.expect(refusal, fleet.Unlisted)
		return
	}
	has := func(text string) bool { return strings.Contains(string(script), text) }
	installs, held := has("/ignition/installer?"), has("cannot start")
	w.must(installs == (refusal == nil), "the installer's config is refused with %v, and the script is:\n%s", refusal, script)
	switch {
	case b.disk == "":
		w.must(has("/ignition?"), "it does not boot the live system:\n%s", script)
	case !r.before(ledger.Installed) || r.spared == b.disk:
		w.must(has("boots from its disk"), "it does not boot its disk:\n%s", script)
	default:
		w.must(installs || held && r.attempts >= 3, "it does not boot the installer:\n%s", script)
		w.reach("held", held)
	}
	if installs {
		b.installers = append(b.installers, w.served(b, config))
	}
}

// served finds the ticket by hand, since checking each config would take most of the test's time.
func (w *world) served(b *box, config []byte) served {
	var ignition struct {
		Storage struct {
			Files []struct {
				Path     string
				Contents struct{ Source string }
			}
		}
	}
	w.expect(json.Unmarshal(config, &ignition), 0)
	s := served{generation: w.record(b).id, nic: b.nic, disk: b.disk, expires: w.rig.Now().Add(day)}
	for _, file := range ignition.Storage.Files {
		if file.Path == string(render.TicketPath) {
			url, err := dataurl.DecodeString(file.Contents.Source)
			w.expect(err, 0)
			s.text = string(url.Data)
		}
	}
	return s
}

// askGuard lets the installer that was served last ask to begin. It may have been served
// long ago. It gets a yes for a disk that holds data only with a permit.
func (w *world) askGuard(b *box) {
	if len(b.installers) == 0 {
		return
	}
	r, now, last := w.record(b), w.rig.Now(), len(b.installers)-1
	ticket := b.installers[last]
	b.installers, b.writing = b.installers[:last], nil
	used, drive := b.used[ticket.disk], b.drives[ticket.disk]
	report := fleet.Report{State: fleet.OutcomeInstalling, Device: fmt.Sprint(ticket.disk, drive)}
	if used {
		report.Found = "a partition table"
	}
	err := w.rig.Report(fleet.Caller{Ticket: ticket.text}, report)
	w.note("%s asks to write %+v for generation %d: %v", b.name, report, ticket.generation, err)
	switch {
	case !b.listed || ticket.generation != r.id || ticket.nic != b.nic || ticket.disk != b.disk || !now.Before(ticket.expires) || !r.before(ledger.Installed):
		w.expect(err, fleet.Unauthenticated, fleet.Conflict)
		w.reach("old installer", true)
	case r.attempts >= 3:
		w.expect(err, fleet.Conflict)
	case used && !r.permits(b.disk, drive, now):
		w.expect(err, fleet.Conflict)
		r.spared = b.disk
		w.reach("spared", true)
		w.reach("spared after a permit was lost", !r.reprovisioned.IsZero() && r.permit.disk == "")
		w.reach("spared by another drive's permit", r.permit.disk == b.disk && r.permit.until.IsZero())
		w.reach("spared by another disk's permit", r.permit.disk != b.disk && now.Before(r.permit.until))
	default:
		w.expect(err, 0)
		w.reach("wiped by a reprovision", used && !r.permit.until.IsZero())
		w.reach("wiped after a power cut", used && r.permit.until.IsZero())
		r.state, r.permit, r.spared, r.previous = ledger.Installing, wipePermit{disk: b.disk, drive: drive}, "", modelGeneration{}
		r.attempts++
		b.used[b.disk], b.writing = true, &ticket
		w.fetchTicket(b)
	}
}

func (w *world) endInstall(b *box) {
	r, ticket := w.record(b), *b.writing
	b.writing, b.written = nil, &ticket
	err := w.rig.Report(fleet.Caller{Ticket: ticket.text}, fleet.Report{State: fleet.OutcomeInstalled})
	w.note("%s has written its disk for generation %d: %v", b.name, ticket.generation, err)
	switch {
	case !b.listed || ticket.generation != r.id || ticket.nic != b.nic:
		w.expect(err, fleet.Unauthenticated)
	case !r.before(ledger.Claimed):
		w.expect(err, fleet.Conflict)
		w.reach("installed after a claim", true)
	case r.permit.disk == "" && err != nil: // a restore has forgotten that it began
		w.expect(err, fleet.Unauthenticated)
	default:
		w.expect(err, 0)
		r.state, r.permit, r.previous = ledger.Installed, wipePermit{}, modelGeneration{}
	}
}

// repeatInstalled is a report that arrives again, and late.
func (w *world) repeatInstalled(b *box) {
	if b.written != nil && !w.record(b).before(ledger.Installed) {
		b.writing = b.written
		w.endInstall(b)
	}
}

// cutPower takes the whole rack down.
func (w *world) cutPower(*box) {
	w.note("the power fails")
	for _, b := range w.boxes {
		b.writing = nil
	}
}

// flicker cuts a machine's power in one install after another.
func (w *world) flicker(b *box) {
	for range 4 {
		w.netboot(b)
		w.askGuard(b)
	}
	w.netboot(b)
}

// swapDrive puts a used drive under the name of the machine's disk.
func (w *world) swapDrive(b *box) {
	w.note("%s gets a used drive", b.name)
	b.drives[b.disk], b.used[b.disk], b.writing = w.next(), true, nil
}
