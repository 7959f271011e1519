package doctor

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strings"
	"time"

	"github.com/rackwake/rackwake/internal/pxe"
)

// checkOthers looks for other DHCP and PXE servers on a link.
func (e *Exam) checkOthers(ctx context.Context, s *segment) {
	if s.Link.Name == "" {
		return
	}
	err := errors.New("the link does not work")
	if s.usable {
		s.survey, err = e.takeSurvey(ctx, s)
	}
	switch {
	case errors.Is(err, os.ErrPermission):
		s.report.Add(Unchecked, "others", "other DHCP servers on %s were not looked for: %v; run the doctor as root or with cap_net_raw, and let the host's firewall pass UDP to port 67", s.Link.Name, err)
	case err != nil:
		s.report.Add(Unchecked, "others", "other DHCP servers on %s were not looked for: %v; run the doctor again on a link that carries broadcasts", s.Link.Name, err)
	default:
		if doubt := e.doubt(s); doubt != "" {
			s.report.Add(Unchecked, "others", "%s", doubt)
		}
		e.judgeLessors(s)
		e.judgeBootServers(s)
	}
}

// doubt says why silence on a link proves nothing. It is empty if it does.
func (e *Exam) doubt(s *segment) string {
	const dnsmasqPing = 3 * time.Second
	switch {
	case s.idle:
		return fmt.Sprintf("only servers on this host could answer on %s; run the doctor again once a port is up", s.Link.Name)
	case e.Wait <= dnsmasqPing:
		return fmt.Sprintf("a server that pings before it offers may have been missed on %s within %s; leave out --wait", s.Link.Name, e.Wait)
	}
	return ""
}

func (s *segment) name(servers ...netip.Addr) string {
	var names []string
	for _, server := range servers {
		if server == s.Link.Prefix.Addr() {
			names = append(names, server.String()+" (another program on this host)")
		} else {
			names = append(names, server.String())
		}
	}
	return some(names)
}

func (e *Exam) judgeLessors(s *segment) {
	r, link, lessors := &s.report, s.Link.Name, s.survey.servers(offer.leases)
	switch {
	case e.Mode == pxe.Server && lessors == nil && e.doubt(s) != "":
	case e.Mode == pxe.Server && lessors == nil:
		r.Add(OK, "others", "no other DHCP server answered on %s within %s", link, e.Wait)
	case e.Mode == pxe.Server && e.AllRelayed:
		r.Add(Warning, "others", "%s gives out addresses on %s, where no machine is listed; keep the machines behind their relay, or use --dhcp proxy", s.name(lessors...), link)
	case e.Mode == pxe.Server:
		r.Add(Problem, "others", "%s also gives out addresses on %s, and a machine takes whichever offer it likes; stop that server, or use --dhcp proxy", s.name(lessors...), link)
	case lessors == nil && e.AllRelayed:
		r.Add(Unchecked, "others", "no DHCP server answered on %s, but every machine is on another network; see that their relay passes requests to one", link)
	case lessors == nil:
		r.Add(Problem, "others", "no DHCP server offered an address on %s within %s, and with --dhcp %s Rackwake gives none; start one that knows the machines, or use --dhcp server", link, e.Wait, e.Mode)
	case len(lessors) > 1:
		r.Add(Warning, "others", "several servers give out addresses on %s: %s; unless they are a failover pair, stop all but one", link, s.name(lessors...))
	default:
		r.Add(OK, "others", "%s gives out addresses on %s, as --dhcp %s needs", s.name(lessors...), link, e.Mode)
	}
}

func (e *Exam) judgeBootServers(s *segment) {
	r, link, servers := &s.report, s.Link.Name, s.survey.servers(offer.boots)
	if e.Mode == pxe.Off {
		// One is wanted, and the play follows what it says.
		if len(servers) > 1 {
			r.Add(Warning, "others", "several servers say what to boot on %s: %s; unless they agree, leave that to one", link, s.name(servers...))
		}
		return
	}
	if servers == nil && e.doubt(s) == "" {
		r.Add(OK, "others", "no other server says what to boot on %s", link)
	}
	for _, server := range servers {
		offers := s.survey.where(func(o offer) bool { return o.server == server && o.boots() })
		verdict, shown, whom := Warning, offers[0], "unlisted machines"
		for _, o := range offers {
			if m := e.Machine; m != nil && o.to.nic == m.MACs[0] && verdict == Warning {
				if shown, whom = o, m.Name; !s.pointsHere(o) && !e.AllRelayed {
					verdict = Problem
				}
			}
		}
		if e.Mode == pxe.Server && !e.AllRelayed {
			verdict = Problem
		}
		r.Add(verdict, "others", "%s also tells %s what to boot on %s (%s), and firmware may follow it; turn its netboot off for the listed machines, or point it here and use --dhcp off",
			s.name(server), whom, link, shown.boot())
	}
}

// pointsHere reports whether an offer sends its client where Rackwake's own would.
func (s *segment) pointsHere(o offer) bool {
	if o.to.ipxe {
		return strings.HasPrefix(o.file, s.BootURL+"/")
	}
	return o.file != "" && o.next == s.Link.Prefix.Addr().String()
}

func (o offer) boot() string {
	switch {
	case o.file == "":
		return "as a PXE boot server"
	case o.next == "" || strings.Contains(o.file, "://"):
		return o.file
	}
	return fmt.Sprintf("%s from %s", o.file, o.next)
}
