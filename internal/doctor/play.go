package doctor

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/rackwake/rackwake/internal/pxe"
	"github.com/rackwake/rackwake/internal/site"
)

// A player goes through one machine's boot. After a step that fails it goes on with what
// that step should have given, where it can, so that one run finds every fault.
type player struct {
	*Exam
	*segment
	m     *Machine
	ports pxe.Ports
	// boot and join are dialled in place of the URLs' hosts, unless they are zero.
	boot, join netip.AddrPort
	out        Report
}

func (e *Exam) play(ctx context.Context, s *segment) Report {
	p := &player{Exam: e, segment: s, m: e.Machine, ports: s.Link.Ports()}
	against := "the running server"
	if e.Private != nil {
		p.ports, p.boot, p.join, against = e.Private.UDP[s.Link.Name], e.Private.Boot, e.Private.Join, "a private server"
	}
	if s.Link.Name != "" {
		against += ", as on " + s.Link.Name
	}
	verdict, note := OK, ""
	if row := p.m.Row; row.Problem != "" {
		verdict, note = Warning, fmt.Sprintf("; its status has the problem %s: %s", row.Problem, row.Message)
	}
	p.out.Add(verdict, "machine", "%s (%s, %s) is %s, and is played against %s%s", p.m.Name, p.m.MACs[0], p.m.Arch, p.m.Row.State, against, note)

	var script []byte
	switch {
	case s.Link.Name == "":
		p.out.Add(Unchecked, "dhcp", "DHCP and TFTP were not played, and the machine must come with iPXE; give --interface if Rackwake is to serve them")
		script = p.playIPXE(ctx)
	case !s.usable && e.Private == nil:
		p.out.Add(Unchecked, "dhcp", "DHCP and TFTP were not played, since %s does not work; mend that first", s.Link.Name)
		script = p.playIPXE(ctx)
	case p.m.Loader == site.Shim:
		p.playFirmware(ctx)
		script = p.playGRUB(ctx)
	default:
		p.playFirmware(ctx)
		script = p.playIPXE(ctx)
	}
	if script != nil {
		p.playScript(ctx, string(script))
	}
	return p.out
}

// playFirmware plays each kind that the machine may have, up to the URL of its script.
func (p *player) playFirmware(ctx context.Context) {
	if p.Mode != pxe.Server {
		p.checkForeignLease(ctx)
	}
	var reports []Report
	for _, fw := range pxe.FirmwaresFor(p.m.Arch, p.m.Loader) {
		var r Report
		c := client{nic: p.m.MACs[0], firmware: fw}
		if file := p.bootFile(ctx, &r, c); file != "" && p.fetchLoaders(ctx, &r, c, file) && p.m.Loader != site.Shim {
			c.ipxe = true
			p.bootFile(ctx, &r, c)
		}
		reports = append(reports, r)
	}
	// Another's DHCP server need only know the kind of firmware that the rack has.
	spare := p.Mode == pxe.Off && slices.ContainsFunc(reports, func(r Report) bool { return r.Count(OK) == len(r) })
	for _, f := range slices.Concat(reports...) {
		if spare && f.Verdict == Problem {
			f.Verdict = Warning
		}
		if !slices.Contains(p.out, f) {
			p.out = append(p.out, f)
		}
	}
}

// fetchLoaders reports whether the firmware gets all that it is to run.
func (p *player) fetchLoaders(ctx context.Context, r *Report, c client, file string) bool {
	for ; file != ""; file = c.firmware.SecondStage(file) {
		content, err := p.fetch(ctx, file, whole)
		switch arch := efiArch(content); {
		case err != nil:
			r.Add(Problem, "tftp", "%s cannot fetch %s: %v; put it in assets/loaders/ or name another, and let the host's firewall pass UDP port 69", c, file, err)
		case len(content) == 0:
			r.Add(Problem, "tftp", "%s is empty; replace it in assets/loaders/, or install its package again", file)
		case c.isBIOS() && arch != "", !c.isBIOS() && arch != c.firmware.Arch:
			r.Add(Problem, "tftp", "%s cannot run %s, which is %s; hand it a loader of its own kind", c, file, describeLoader(arch))
		default:
			r.Add(OK, "tftp", "%s fetches %s, %d bytes", c, file, len(content))
			continue
		}
		return false
	}
	return true
}

func describeLoader(arch site.Arch) string {
	if arch == "" {
		return "no EFI program"
	}
	return "an EFI program for " + string(arch)
}

// cpu returns what iPXE and GRUB call the machine's architecture.
func (p *player) cpu() string {
	if p.m.Arch == site.ARM64 {
		return "arm64"
	}
	return string(p.m.Arch)
}
