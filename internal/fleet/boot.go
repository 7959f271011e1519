package fleet

import (
	"net/netip"

	"github.com/coreos/go-semver/semver"

	"github.com/rackwake/rackwake/internal/ipxe"
	"github.com/rackwake/rackwake/internal/keyring"
	"github.com/rackwake/rackwake/internal/ledger"
	"github.com/rackwake/rackwake/internal/mac"
	"github.com/rackwake/rackwake/internal/render"
	"github.com/rackwake/rackwake/internal/site"
)

// Listed returns the machine that has a NIC, or nil. It logs a stranger once.
func (f *Fleet) Listed(nic mac.Addr) *site.Machine {
	return f.listed(f.view.Load(), nic)
}

func (f *Fleet) listed(v *view, nic mac.Addr) *site.Machine {
	m := v.ByMAC(nic)
	if m == nil && f.seen.firstTime(nic) {
		f.Log.Info("ignoring a machine that no cluster file lists", "mac", nic)
	}
	return m
}

func unlisted(nic mac.Addr) *Refusal {
	return refuse(Unlisted, "no machine with the MAC %s is listed; add it to a cluster file in groups/", nic)
}

// BootScript returns the iPXE script for the machine that has a NIC.
func (f *Fleet) BootScript(nic mac.Addr, from netip.Addr) ([]byte, error) {
	m := f.Listed(nic)
	switch {
	case m == nil:
		return nil, unlisted(nic)
	case m.Broken != nil:
		f.Saw(m, from, StepScript, "held, since its config is broken")
		return ipxe.Hold(f.BootURL, nic, m.Broken.String()), nil
	}
	f.Saw(m, from, StepScript, "boots the live system")
	return m.BootScript(f.BootURL, nic), nil
}

// Ignition returns the config for the machine that has a NIC, with a ticket if
// its generation is unclaimed. It changes nothing in the ledger. knows is the
// newest spec that the client reads, or nil.
func (f *Fleet) Ignition(nic mac.Addr, from netip.Addr, knows *semver.Version) ([]byte, error) {
	var m *site.Machine
	var r ledger.Record
	if err := f.read(func(at *moment) {
		if m = f.listed(at.view, nic); m != nil {
			r = at.withRecord(m).record
		}
	}); err != nil {
		return nil, err
	}
	switch {
	case m == nil:
		return nil, unlisted(nic)
	case m.Broken != nil:
		return nil, refuse(NotYet, "%s", m.Broken)
	case knows != nil && knows.LessThan(m.Config().Spec()):
		refusal := refuse(NotYet, "the config needs Ignition spec %s and the machine knows only %s; lower the snippets' version, or raise os_version", m.Config().Spec(), knows)
		f.Trouble(m, ProblemBoot, refusal.Reason)
		return nil, refusal
	}

	files := []render.File{
		{Path: render.URLPath, Mode: 0o644, Contents: []byte(f.JoinURL + "\n")},
		{Path: render.CAPath, Mode: 0o644, Contents: f.Keys.CA()},
	}
	if r.Generation.Claim != nil {
		f.Saw(m, from, StepIgnition, "without a ticket")
		mend := "rackwake reprovision " + m.Name
		if m.Role == site.Controller && len(m.Cluster.Controllers()) == 1 {
			mend += " --new-cluster" // there is no other controller for it to join
		}
		f.Trouble(m, ProblemRebooted, "its config was fetched after its claim; a diskless machine loses its key when it reboots, so run `"+mend+"` and boot it again")
		return m.Ignition(files...), nil
	}
	ticket, err := f.Keys.Sign(keyring.Ticket{
		Cluster: m.Cluster.Name, Record: string(r.ID), Role: string(m.Role), Generation: string(r.Generation.ID),
		Scope: keyring.JoinScope, Expires: f.Now().Add(m.Cluster.TicketTTL),
	})
	if err != nil {
		return nil, err
	}
	f.Saw(m, from, StepIgnition, "with a ticket")
	return m.Ignition(append(files, render.File{Path: render.TicketPath, Mode: 0o600, Contents: []byte(ticket)})...), nil
}
