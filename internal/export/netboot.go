package export

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/insomniacslk/dhcp/iana"

	"github.com/rackwake/rackwake/internal/pxe"
	"github.com/rackwake/rackwake/internal/site"
)

// features are those of a full iPXE, in option 175: the first, and either of the others.
var features = [3]struct {
	name string
	code int
}{{"http", pxe.FeatureHTTP}, {"bzimage", pxe.FeatureBzImage}, {"efi", pxe.FeatureEFI}}

// A Netboot is what another DHCP server has to tell the site's machines.
type Netboot struct {
	server netip.Addr
	script string
	groups []*group
	notes  []string
}

// A group is the machines that have the same architecture and loader.
type group struct {
	id, title string
	boots     []boot
	machines  []*site.Machine
}

// A boot is the file, or for HTTP boot the URL, that a firmware gets.
type boot struct {
	firmware
	file string
}

type firmware struct{ *pxe.Firmware }

func (fw firmware) id() string {
	return strings.ToLower(strings.ReplaceAll(fw.Name, " ", "-"))
}

// class is how its option 60 starts.
func (fw firmware) class() string {
	if fw.HTTP {
		return pxe.HTTPClass
	}
	return pxe.Class
}

// oldest reports whether fw is BIOS, the only one that may leave out option 93.
func (fw firmware) oldest() bool {
	return slices.Contains(fw.Codes, iana.INTEL_X86PC)
}

// NewNetboot sends a site's machines to a Rackwake that has TFTP on the address server,
// and HTTP at bootURL.
func NewNetboot(s *site.Snapshot, loaders pxe.Loaders, server netip.Addr, bootURL string) (*Netboot, error) {
	if err := pxe.CheckURL(bootURL); err != nil {
		return nil, err
	}
	n := &Netboot{server: server, script: bootURL + "/boot.ipxe"}
	for _, lack := range loaders.Lacks(s.Machines) {
		n.notes = append(n.notes, lack+", and export again")
	}
	byID := map[string]*group{}
	for _, m := range s.Machines {
		id := strings.TrimSuffix(fmt.Sprintf("rackwake-%s-%s", m.Arch, m.Loader), "-")
		if byID[id] == nil {
			title := fmt.Sprintf("Machines with arch %s and the %s loader.", m.Arch, cmp.Or(m.Loader, "usual"))
			byID[id] = &group{id: id, title: title, boots: boots(m, loaders, bootURL)}
			n.groups = append(n.groups, byID[id])
		}
		byID[id].machines = append(byID[id].machines, m)
	}
	return n, nil
}

func boots(m *site.Machine, loaders pxe.Loaders, bootURL string) []boot {
	var all []boot
	for _, fw := range pxe.Firmwares {
		// Lacks tells of the errors that matter.
		if file, err := loaders.BootFile(fw, m, bootURL); err == nil {
			all = append(all, boot{firmware{fw}, file})
		}
	}
	return all
}

func (n *Netboot) begin(format string) *Result {
	r := &Result{Notes: n.notes}
	r.line("# From `rackwake export %s`, for `rackwake serve --interface NAME --dhcp off` on %s.", format, n.server)
	return r
}
