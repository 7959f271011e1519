package export

// SSH returns an ssh_config in which each machine goes by its name and by its domain.
func (inv Inventory) SSH() *Result {
	r := &Result{}
	r.line("# From `rackwake export ssh`.")
	for _, m := range inv.Machines {
		// As in Rackwake's commands, a name comes before another machine's domain.
		if inv.ByName(m.Domain) != nil {
			r.line("\nHost %s", m.Name)
		} else {
			r.line("\nHost %s %s", m.Name, m.Domain)
		}
		r.line("  HostName %s", inv.target(m))
		// The host key then stays the machine's when its address changes.
		r.line("  HostKeyAlias %s", m.Domain)
		r.line("  User %s", user)
	}
	return r
}
