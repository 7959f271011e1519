package export

import (
	"fmt"
	"strings"

	"github.com/rackwake/rackwake/internal/pxe"
)

// ISC returns a file to include at the top level of dhcpd.conf.
func (n *Netboot) ISC() *Result {
	r := n.begin("isc")
	r.line("\n# Leave these out if dhcpd.conf has iPXE's options already.")
	r.line("option space ipxe;\noption ipxe-encap-opts code %d = encapsulate ipxe;", int(pxe.OptionIPXE))
	for _, f := range features {
		r.line("option ipxe.%s code %d = unsigned integer 8;", f.name, f.code)
	}

	for _, g := range n.groups {
		// A class, unlike a group of hosts, leaves room for host declarations that the user has.
		r.line("\n# %s\nclass %q {\n  match hardware;", g.title, g.id)
		r.line("  if exists ipxe.%s and (exists ipxe.%s or exists ipxe.%s) {", features[0].name, features[1].name, features[2].name)
		r.line("    next-server %s;\n    filename %q;", n.server, n.script)
		for _, b := range g.boots {
			var archs []string
			for _, arch := range b.Codes {
				archs = append(archs, fmt.Sprintf("(substring(option pxe-system-type, 0, 2) = %02x:%02x)", byte(arch>>8), byte(arch)))
			}
			if b.oldest() {
				archs = append([]string{"(not exists pxe-system-type)"}, archs...)
			}
			r.line("  } elsif substring(option vendor-class-identifier, 0, %d) = %q and", len(b.class()), b.class())
			r.line("      (%s) {", strings.Join(archs, " or "))
			if r.line("    next-server %s;\n    filename %q;", n.server, b.file); b.HTTP {
				r.line("    option vendor-class-identifier %q;", pxe.HTTPClass)
			}
		}
		r.line("  }\n}")

		for _, m := range g.machines {
			r.line("\n# %s", m.Name)
			for _, nic := range m.MACs {
				r.line("subclass %q 1:%s;", g.id, nic)
				if m.IP.IsValid() {
					r.line("host rackwake-%s { hardware ethernet %s; fixed-address %s; option host-name %q; }", nic.Hyphens(), nic, m.IP, m.Domain)
				}
			}
		}
	}
	return r
}
