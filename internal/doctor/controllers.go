package doctor

import (
	"slices"

	"github.com/rackwake/rackwake/internal/pxe"
)

// checkControllers looks for those whose address may change under etcd and the
// certificates. An offer does not say whether it comes from a reservation.
func (e *Exam) checkControllers(r *Report, segments []*segment) {
	if len(e.Controllers) == 0 {
		return
	}
	if e.Mode == pxe.Server {
		e.checkRivals(r, segments)
		return
	}
	var loose, kept, unknown []string
	for _, m := range e.Controllers {
		var offers []offer
		if s := segments[m.Post]; s.survey != nil && s.Link.Prefix.Contains(m.IP) {
			offers = s.survey.where(func(o offer) bool { return o.leases() && o.to.firmware == nil && slices.Contains(m.MACs, o.to.nic) })
		}
		// Of several NICs, only one gets the ip.
		other := slices.IndexFunc(offers, func(o offer) bool {
			return !slices.ContainsFunc(offers, func(same offer) bool { return same.server == o.server && same.addr.Addr() == m.IP })
		})
		switch {
		case !m.IP.IsValid():
			loose = append(loose, m.Name)
		case offers == nil:
			unknown = append(unknown, m.Name)
		case other >= 0:
			o := offers[other]
			r.Add(Problem, "controllers", "%s offers %s the address %s, and its ip is %s; reserve that one there for %s, or change it at %s", o.server, m.Name, o.addr.Addr(), m.IP, o.to.nic, m.Place)
		default:
			kept = append(kept, m.Name)
		}
	}
	if loose != nil {
		r.Add(Warning, "controllers", "another DHCP server may change the address of %s, which etcd and certificates depend on; reserve one there, and write it as the machine's ip", some(loose))
	}
	if unknown != nil {
		r.Add(Unchecked, "controllers", "no offer was seen for %s; see that the DHCP server reserves the machine's ip", some(unknown))
	}
	if kept != nil {
		r.Add(OK, "controllers", "the DHCP server offers the listed ip to %s", some(kept))
	}
}

// checkRivals is for a Rackwake that gives out addresses itself, and keeps each.
func (e *Exam) checkRivals(r *Report, segments []*segment) {
	var contested, unknown []string
	for _, m := range e.Controllers {
		switch s := segments[m.Post]; {
		case s.survey == nil || e.elsewhere(m.Known) || m.Subnet.IsValid():
			unknown = append(unknown, m.Name)
		case s.survey.servers(offer.leases) != nil:
			contested = append(contested, m.Name)
		case e.doubt(s) != "":
			unknown = append(unknown, m.Name)
		}
	}
	if contested != nil {
		r.Add(Warning, "controllers", "the other DHCP server may give %s another address than the one that etcd and certificates depend on; stop that server", some(contested))
	}
	if unknown != nil {
		r.Add(Unchecked, "controllers", "Rackwake keeps the address of %s, but another DHCP server there was not ruled out; see that there is none", some(unknown))
	}
	if contested == nil && unknown == nil {
		r.Add(OK, "controllers", "only Rackwake gives out their addresses, and it keeps each until `rackwake forget`")
	}
}
