package export

// Hosts returns lines for /etc/hosts, for the machines that have an address.
func (inv Inventory) Hosts() *Result {
	taken := map[string]bool{"localhost": true}
	for _, m := range inv.Machines {
		taken[m.Domain] = true
	}
	r := &Result{}
	r.line("# From `rackwake export hosts`.")
	for _, m := range inv.Machines {
		switch addr := inv.Address(m); {
		case !addr.IsValid():
		case taken[m.Name]:
			r.line("%s\t%s", addr, m.Domain)
		default:
			r.line("%s\t%s %s", addr, m.Domain, m.Name)
		}
	}
	return r
}
