// Package export owns the site as other programs want to read it: hosts files, SSH
// and Ansible, and the configuration of other DHCP servers. It opens nothing.
//
// The site has parsed every name into letters, digits, dots, hyphens and underscores,
// so none can end a word or a line in any of these formats.
package export

import (
	"bytes"
	"cmp"
	"fmt"
	"net/netip"

	"github.com/rackwake/rackwake/internal/site"
)

// user is the account that Fedora CoreOS gives the cluster's SSH keys to.
const user = "core"

// A Result is a file, with what its reader should be told beside it.
type Result struct {
	bytes.Buffer
	Notes []string
}

func (r *Result) line(format string, args ...any) {
	fmt.Fprintf(r, format+"\n", args...)
}

func (r *Result) note(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

// An Inventory is a site without errors, with what a server knows of its addresses.
type Inventory struct {
	*site.Snapshot
	// Learned has addresses by the machine's name.
	Learned map[string]netip.Addr
}

// Address returns a machine's address, or zero.
func (inv Inventory) Address(m *site.Machine) netip.Addr {
	return cmp.Or(m.IP, inv.Learned[m.Name])
}

// target is what to connect to.
func (inv Inventory) target(m *site.Machine) string {
	if addr := inv.Address(m); addr.IsValid() {
		return addr.String()
	}
	return m.Domain
}
