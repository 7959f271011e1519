package fleet

import (
	"fmt"

	"github.com/rackwake/rackwake/internal/groups"
	"github.com/rackwake/rackwake/internal/grub"
	"github.com/rackwake/rackwake/internal/ipxe"
	"github.com/rackwake/rackwake/internal/mac"
	"github.com/rackwake/rackwake/internal/problem"
	"github.com/rackwake/rackwake/internal/site"
)

// bootScript returns what iPXE or GRUB is to run on the listed machine that has a NIC.
func (f *Fleet) bootScript(r Request, nic mac.Addr) ([]byte, error) {
	m, err := f.asking(nic)
	if err != nil {
		return nil, err
	}
	server, forGRUB := f.FrontAt(r.From.Via).BootURL, r.Kind == groups.GRUB
	hold := func(reason string) ([]byte, error) {
		if forGRUB {
			return grub.Hold(reason), nil
		}
		servers := append([]string{server}, f.OtherBootURLs()...)
		if m.stale != nil || m.unrecorded() != "" { // the fault is this server's, so it is asked last
			servers = append(servers[1:], server)
		}
		return ipxe.Hold(servers[0], ipxe.Query(nic), reason, servers[1:]...), nil
	}
	boots, mismatch := m.boots(), Mismatch(m.Machine, site.ArchOf(r.Query.Labels["arch"]))
	switch {
	case boots == bootsDisk:
		f.Saw(m.Machine, r.From.Addr, StepDisk, "is sent to its disk")
		if forGRUB {
			return grub.Disk(m.Name, m.ToDisk), nil
		}
		return ipxe.Disk(m.Name, m.ToDisk), nil
	case boots == bootsNothing:
		f.Saw(m.Machine, r.From.Addr, StepScript, "is held: "+m.held())
		return hold(m.held())
	case mismatch != "":
		f.Saw(m.Machine, r.From.Addr, StepScript, "is held")
		f.Trouble(m.Machine, ProblemBoot, mismatch)
		return hold(mismatch)
	case boots == bootsInstaller:
		f.Saw(m.Machine, r.From.Addr, StepScript, "boots the installer")
	default:
		f.Saw(m.Machine, r.From.Addr, StepScript, "boots the live system")
	}
	live := m.Live(server, nic)
	if forGRUB {
		return grub.Live(live), nil
	}
	live.Others = f.OtherBootURLs()
	return live.AppendScript(r.Room[:0]), nil
}

// Mismatch says what is wrong if a machine was seen to be of another architecture than
// its entry says. It is empty if they agree, or if either is unknown.
func Mismatch(m *site.Machine, seen site.Arch) string {
	switch {
	case seen == "" || m.Arch == "" || seen == m.Arch:
		return ""
	case seen == site.AMD64 || seen == site.ARM64:
		return fmt.Sprintf("it is %s, and its entry is for %s; write `arch: %[1]s` at %[3]s, or correct the MAC there", seen, m.Arch, m.Place)
	}
	return fmt.Sprintf("it is %s, for which there is no Fedora CoreOS here; check the MAC at %s", problem.Quote(string(seen)), m.Place)
}
