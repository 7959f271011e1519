// Package doctor owns the search for why a machine will not boot: it looks at the files,
// the links and the other servers on them, and then plays one machine. It changes nothing.
package doctor

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/rackwake/rackwake/internal/problem"
	"github.com/rackwake/rackwake/internal/pxe"
)

// A Verdict is the outcome of a check.
type Verdict string

// The verdicts.
const (
	OK      Verdict = "ok"
	Warning Verdict = "warning"
	Problem Verdict = "problem"
	// Unchecked means that the check could not be made.
	Unchecked Verdict = "unchecked"
)

// A Finding is one line of a report. Unless it is ok, its message ends in the mend.
type Finding struct {
	Check   string  `json:"check"`
	Verdict Verdict `json:"verdict"`
	Message string  `json:"message"`
}

// A Report is findings, in the order of a boot.
type Report []Finding

// Add adds a finding. Its text may come from the network.
func (r *Report) Add(verdict Verdict, check, format string, args ...any) {
	*r = append(*r, Finding{check, verdict, problem.Printable(fmt.Sprintf(format, args...))})
}

// Count returns how many findings have a verdict.
func (r Report) Count(verdict Verdict) (n int) {
	for _, f := range r {
		if f.Verdict == verdict {
			n++
		}
	}
	return n
}

// An Exam is one run of the checks that use the network.
type Exam struct {
	Briefing
	// Wait is how long other DHCP servers get to answer.
	Wait time.Duration
	// Private is nil beside a running server.
	Private *Private
}

// Private is the server that stands in while none runs.
type Private struct {
	// UDP has the ports for each interface, and Boot and Join the listeners, all on loopback.
	UDP        map[string]pxe.Ports
	Boot, Join netip.AddrPort
	// Deaf has the URLs whose real listener could not be bound.
	Deaf map[string]bool
}

// patience is how long a server on this host gets to answer.
const patience = 3 * time.Second

// A segment is what was found out about one post.
type segment struct {
	Post
	// usable is false if nothing can be sent on the link.
	usable bool
	// idle is true for a bridge with no port up, as libvirt's is until a guest starts.
	idle bool
	// reached is true if the boot URL leads to the server.
	reached bool
	// survey is nil if other servers could not be looked for.
	survey *survey
	report Report
}

// Run returns the briefing's findings and its own.
func (e *Exam) Run(ctx context.Context) Report {
	report := e.Files
	if networkNamespace() != e.Namespace {
		report.Add(Unchecked, "network", "the server is in another network namespace, so nothing was sent and no machine was played; run the doctor where the server runs, as in its container")
		return report
	}
	segments := make([]*segment, len(e.Posts))
	var group sync.WaitGroup
	for i, post := range e.Posts {
		s := &segment{Post: post}
		segments[i] = s
		group.Go(func() {
			s.checkLink()
			e.checkAddresses(ctx, s)
			e.checkOthers(ctx, s)
		})
	}
	group.Wait()
	for _, s := range segments {
		report = append(report, s.report...)
	}
	if e.Relayed != nil {
		report.Add(Unchecked, "relay", "no interface is on the network of %s, so its relay and its other DHCP servers cannot be seen from here; netboot a machine there, and watch `rackwake events`", some(e.Relayed))
	}
	e.checkControllers(&report, segments)
	if e.Machine == nil {
		report.Add(Unchecked, "machine", "none is listed, so none was played; add one to a cluster file in groups/")
		return report
	}
	return append(report, e.play(ctx, segments[e.Machine.Post])...)
}

// some joins names, and only counts those past the first few.
func some(names []string) string {
	const most = 5
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
