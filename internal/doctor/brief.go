package doctor

import (
	"cmp"
	"net/netip"
	"os"
	"slices"

	"github.com/rackwake/rackwake/internal/fleet"
	"github.com/rackwake/rackwake/internal/mac"
	"github.com/rackwake/rackwake/internal/pxe"
	"github.com/rackwake/rackwake/internal/site"
)

// A Setup is how a server runs, or would.
type Setup struct {
	Mode pxe.Mode
	// Posts has one for each interface, or else one without a link.
	Posts []Post
}

// A Post is a link with the URLs that its machines get.
type Post struct {
	Link pxe.Link
	fleet.Front
}

// A Briefing is what only the server can tell the doctor.
type Briefing struct {
	Setup
	Namespace string
	Pass      fleet.Pass
	CA        []byte
	// Files are the findings on the ledger, the site and the assets, as the server's user reads them.
	Files Report
	// Machine is the one to play. It is nil if none is listed.
	Machine     *Machine
	Controllers []Machine
	// Relayed names the subnets and machines that are on no link, and AllRelayed says that
	// every machine is known to be.
	Relayed    []string
	AllRelayed bool
}

// A Machine is a listed one.
type Machine struct {
	Name, Place string
	MACs        []mac.Addr
	Arch        site.Arch
	Loader      site.BootLoader
	// IP is its fixed address, and Known that or the one it has come to have.
	IP, Known netip.Addr
	// Post is the index of the one that it most likely asks at.
	Post int
	// Subnet is zero unless it is in one of network.yaml that only a relay reaches.
	Subnet netip.Prefix
	// Row is its status. Only the machine to play has it.
	Row fleet.Row
}

// networkNamespace names this process's. It is empty without /proc.
func networkNamespace() string {
	name, _ := os.Readlink("/proc/self/ns/net")
	return name
}

// Brief prepares an exam of a fleet. If name is empty, it chooses the machine.
func Brief(f *fleet.Fleet, setup Setup, name string) (Briefing, error) {
	s := f.Site()
	b := Briefing{Setup: setup, Namespace: networkNamespace(), Pass: f.NewPass(), CA: f.Keys.CA()}
	played, err := f.FirstToBoot()
	if name != "" {
		played, err = s.Find(name)
	}
	if err != nil {
		return b, err
	}
	known, err := f.Addresses()
	if err != nil {
		return b, err
	}
	var selection fleet.Selection // without a machine to play, there is none to select
	if played != nil {
		selection.Names = []string{played.Name}
	}
	status, err := f.Status(selection)
	if err != nil {
		return b, err
	}
	if played != nil {
		b.Machine = new(setup.describe(s, played, known[played.Name]))
		b.Machine.Row = status.Rows[0]
	}
	for _, m := range s.Machines {
		if m.Role == site.Controller {
			b.Controllers = append(b.Controllers, setup.describe(s, m, known[m.Name]))
		}
	}
	if setup.linked() {
		b.findRelayed(s, known)
	}
	checkHealth(&b.Files, status)
	checkSite(&b.Files, f)
	checkLoaders(&b.Files, f, setup)
	checkImages(&b.Files, f)
	checkPrograms(&b.Files, f)
	return b, nil
}

func (s Setup) linked() bool {
	return s.Posts[0].Link.Name != ""
}

// postOf returns the index of the post whose link holds an address, or -1.
func (s Setup) postOf(addr netip.Addr) int {
	return slices.IndexFunc(s.Posts, func(p Post) bool { return p.Link.Prefix.Contains(addr) })
}

// elsewhere reports whether an address is known, and on no link.
func (s Setup) elsewhere(addr netip.Addr) bool {
	return addr.IsValid() && s.postOf(addr) < 0
}

func (s Setup) describe(snapshot *site.Snapshot, m *site.Machine, known netip.Addr) Machine {
	d := Machine{Name: m.Name, Place: m.Place.String(), MACs: m.MACs, Arch: cmp.Or(m.Arch, site.AMD64), Loader: m.Loader, IP: m.IP, Known: known}
	if d.Post = s.postOf(known); d.Post >= 0 {
		return d
	}
	d.Post = max(0, slices.IndexFunc(s.Posts, func(p Post) bool {
		subnet, _ := snapshot.Subnet(p.Link.Prefix.Addr())
		return subnet.Pool.First.IsValid()
	}))
	subnet, _ := snapshot.Subnet(known)
	// Where every pool lies behind a relay, so does a machine that has no address yet.
	if own, _ := snapshot.Subnet(s.Posts[d.Post].Link.Prefix.Addr()); !known.IsValid() && s.Mode == pxe.Server && !own.Pool.First.IsValid() {
		if i := slices.IndexFunc(snapshot.Subnets, func(n site.Subnet) bool { return n.Pool.First.IsValid() }); i >= 0 {
			subnet = snapshot.Subnets[i]
		}
	}
	d.Subnet = subnet.CIDR
	return d
}

func (b *Briefing) findRelayed(s *site.Snapshot, known map[string]netip.Addr) {
	for _, subnet := range s.Subnets {
		if b.Mode == pxe.Server && !slices.ContainsFunc(b.Posts, func(p Post) bool { return subnet.CIDR.Overlaps(p.Link.Prefix) }) {
			b.Relayed = append(b.Relayed, subnet.CIDR.String())
		}
	}
	b.AllRelayed = len(s.Machines) > 0
	for _, m := range s.Machines {
		if !b.elsewhere(known[m.Name]) {
			b.AllRelayed = false
		} else if b.Mode != pxe.Server {
			b.Relayed = append(b.Relayed, m.Name)
		}
	}
}
