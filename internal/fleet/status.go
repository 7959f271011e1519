package fleet

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/rackwake/rackwake/internal/ledger"
	"github.com/rackwake/rackwake/internal/mac"
	"github.com/rackwake/rackwake/internal/problem"
	"github.com/rackwake/rackwake/internal/site"
)

// A Problem is one word for what needs the operator's attention.
type Problem string

// The problems.
const (
	ProblemBrokenFile Problem = "broken-file"
	ProblemLedger     Problem = "ledger"
	ProblemContested  Problem = "contested"
	ProblemApproval   Problem = "approval"
	ProblemFailed     Problem = "failed"
	ProblemDisk       Problem = "disk"
	ProblemStalled    Problem = "stalled"
	ProblemRebooted   Problem = "rebooted"
	ProblemAddress    Problem = "address"
	ProblemBoot       Problem = "boot"
	ProblemLoop       Problem = "loop"
	ProblemDrift      Problem = "drift"
)

// A Row is where one machine stands.
type Row struct {
	Name    string       `json:"name"`
	Cluster string       `json:"cluster"`
	Role    site.Role    `json:"role"`
	MAC     mac.Addr     `json:"mac"`
	IP      netip.Addr   `json:"ip"`
	State   ledger.State `json:"state"`
	Step    Step         `json:"step"`
	// Since is when the state or the step last changed.
	Since time.Time `json:"since"`
	// Problem is the gravest. Message tells of all, or else what the machine waits for.
	Problem Problem `json:"problem"`
	Message string  `json:"message"`
}

// Status is where machines stand, and what is wrong with the ledger or the site's files.
type Status struct {
	Rows   []Row        `json:"rows"`
	Errors problem.List `json:"errors"`
	// Failed names the machines that have met a failure on their way to ready, or are
	// ready in another cluster or role than they are listed in.
	Failed []string `json:"failed"`
}

// Status returns the status of the selected machines.
func (f *Fleet) Status(s Selection) (Status, error) {
	status := Status{Rows: []Row{}}
	err := f.ask(func(at *moment) *Refusal {
		machines, refusal := s.In(at.Snapshot)
		for _, m := range machines {
			row, failed := f.row(at, m)
			if status.Rows = append(status.Rows, row); failed {
				status.Failed = append(status.Failed, m.Name)
			}
		}
		status.Errors = slices.Concat(f.health(at).errors(), at.Problems.Errors(), f.Groups.Errors())
		return refusal
	})
	return status, err
}

// row returns a machine's row, and whether one of its problems is a failure.
func (f *Fleet) row(at *moment, machine *site.Machine) (Row, bool) {
	m := at.withRecord(machine)
	g, t := m.record.Generation, f.seen.of(machine)
	if t.troubled.Before(g.Since) { // it has got on since, through another server
		t.problem, t.message = "", ""
	}
	row := Row{
		Name: m.Name, Cluster: m.Cluster.Name, Role: m.Role, MAC: m.MACs[0], IP: at.addressOf(m, t),
		State: cmp.Or(g.State, ledger.Armed), Step: t.step, Since: cmp.Or(g.Since, at.loaded),
	}
	if t.since.After(row.Since) {
		row.Since = t.since
	}
	row.Since = row.Since.UTC()

	var messages []string
	add := func(p Problem, message string) {
		if message != "" {
			row.Problem, messages = cmp.Or(row.Problem, p), append(messages, message)
		}
	}
	if m.Broken != nil {
		add(ProblemBrokenFile, m.Broken.String())
		row.Message = messages[0]
		return row, g.State != ledger.Ready
	}
	cluster := at.tx.Cluster(m.Cluster.Name)
	add(ProblemLedger, m.unrecorded())
	if g.Claim != nil && g.Claim.Rival != "" {
		add(ProblemContested, "its ticket was shown again, by "+g.Claim.Rival+", and refused")
	}
	add(ProblemApproval, m.awaitsApproval())
	add(ProblemFailed, m.failure())
	add(ProblemDisk, m.guarded())
	add(t.problem, t.message)
	add(ProblemLoop, t.loads.loop())
	waits, misplaced := at.waits(m, t, cluster), m.misplaced(cluster)
	if waits == "" && misplaced == "" {
		t.last = cmp.Or(t.last, at.loaded)
		if (t.step == StepDHCP || t.step == StepLoader) && at.accompanied() {
			t.step = "" // each DHCP exchange may have taken it to another server
		}
		add(ProblemStalled, m.stall(t, at.now))
	}
	add(ProblemDrift, cmp.Or(misplaced, m.drift()))
	if fault, stale := at.Stale(m.Cluster); stale {
		add(ProblemBrokenFile, "the last good version is in service: "+fault.String())
	}
	add("", waits)
	row.Message = strings.Join(messages, ". ")
	failed := g.Failure != "" || m.spared() || t.problem == ProblemBoot || t.problem == ProblemAddress || t.loads.loop() != ""
	return row, misplaced != "" || failed && g.State != ledger.Ready
}

// waits says what a machine needs from someone else. It is empty if it needs nothing.
func (at *moment) waits(m member, t trail, c ledger.Cluster) string {
	switch g := m.record.Generation; {
	case g.State == ledger.Armed && t.step == "" && m.mayWipe(at.now):
		return "waits for a netboot, which wipes " + string(m.Disk)
	case g.State == ledger.Armed && t.step == "" && !m.spared() && !m.stopped():
		return "waits for a netboot"
	case g.State != ledger.Claimed || m.awaitsApproval() != "":
		return ""
	case g.Claim.Delivered.IsZero():
		_, waits := at.next(m, c)
		return waits
	case at.retiring(m, c):
		return "waits for a controller to remove its old node"
	}
	return ""
}

// addressOf returns the best-founded of a machine's addresses.
func (at *moment) addressOf(m member, t trail) netip.Addr {
	if m.IP.IsValid() {
		return m.IP
	}
	for _, nic := range m.MACs {
		if lease, _ := at.tx.LeaseOf(nic); at.now.Before(lease.Expires) {
			return lease.Addr
		}
	}
	if claim := m.record.Generation.Claim; claim != nil {
		return claim.From
	}
	return t.addr
}
