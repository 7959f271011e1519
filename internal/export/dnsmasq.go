package export

import (
	"fmt"
	"strings"

	"github.com/rackwake/rackwake/internal/pxe"
)

// Dnsmasq returns lines for a file in /etc/dnsmasq.d.
func (n *Netboot) Dnsmasq() *Result {
	r := n.begin("dnsmasq")
	r.line("\n# Some firmware misreads a file name that is moved to option 67.\ndhcp-no-override")

	r.line("\n# A full iPXE has HTTP, and bzImage or EFI.")
	// dnsmasq cannot take option 175 apart. It can only look for a feature's code among its bytes.
	for _, f := range features {
		r.line("dhcp-match=set:rackwake-has-%s,%d,%d", f.name, int(pxe.OptionIPXE), f.code)
	}
	for _, f := range features[1:] {
		r.line("tag-if=set:rackwake-ipxe,tag:rackwake-has-%s,tag:rackwake-has-%s", features[0].name, f.name)
	}

	r.line("\n# The firmware.")
	r.line("dhcp-vendorclass=set:rackwake-%s,%[1]s\ndhcp-vendorclass=set:rackwake-%s,%[2]s", pxe.Class, pxe.HTTPClass)
	r.line("dhcp-match=set:rackwake-has-arch,option:client-arch")
	for _, known := range pxe.Firmwares {
		fw := firmware{known}
		for _, arch := range fw.Codes {
			r.line("dhcp-match=set:rackwake-%s,option:client-arch,%d", fw.id(), arch)
		}
		if fw.oldest() {
			r.line("tag-if=set:rackwake-%s,tag:!rackwake-has-arch", fw.id())
		}
	}

	for _, g := range n.groups {
		r.line("\n# %s", g.title)
		r.line("dhcp-boot=tag:%s,tag:rackwake-ipxe,%s,,%s", g.id, n.script, n.server)
		for _, b := range g.boots {
			tags := fmt.Sprintf("tag:%s,tag:!rackwake-ipxe,tag:rackwake-%s,tag:rackwake-%s", g.id, b.class(), b.id())
			if r.line("dhcp-boot=%s,%s,,%s", tags, b.file, n.server); b.HTTP {
				r.line("dhcp-option-force=%s,60,%s", tags, pxe.HTTPClass)
			}
		}
		for _, m := range g.machines {
			r.line("\n# %s", m.Name)
			// Not the tag of a dhcp-host, which would take the place of one that the user has.
			var nics []string
			for _, nic := range m.MACs {
				r.line("dhcp-mac=set:%s,%s", g.id, nic)
				nics = append(nics, nic.String())
			}
			if !m.IP.IsValid() {
				continue
			}
			// A machine changes its client id between firmware and system.
			host := fmt.Sprintf("dhcp-host=%s,id:*,%s", strings.Join(nics, ","), m.IP)
			// dnsmasq tells fields by their looks: "12h" is a lease time, and "ignore" an order.
			if strings.Contains(m.Domain, ".") && strings.Trim(m.Domain, "0123456789.") != "" {
				host += "," + m.Domain
			}
			r.line("%s", host)
		}
	}
	return r
}
