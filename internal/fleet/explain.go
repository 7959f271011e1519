package fleet

import (
	"fmt"
	"strings"
	"time"

	"github.com/rackwake/rackwake/internal/ledger"
	"github.com/rackwake/rackwake/internal/site"
)

// A Fact is one line of an explanation.
type Fact struct {
	Topic string `json:"topic"`
	Text  string `json:"text"`
}

type facts []Fact

func (f *facts) add(topic, format string, args ...any) {
	*f = append(*f, Fact{topic, fmt.Sprintf(format, args...)})
}

// ExplainEntry says what a machine would get, and why, as far as the files tell.
func ExplainEntry(m *site.Machine) []Fact {
	var out facts
	out.add("machine", "%s, a %s of %s (%s)", m.Name, m.Role, m.Cluster.Name, m.Place)
	out.add("matched by", "%s", strings.Trim(fmt.Sprint(m.MACs), "[]"))
	out.add("host name", "%s", m.Domain)
	if m.IP.IsValid() {
		out.add("address", "%s, if Rackwake is the DHCP server", m.IP)
	} else {
		out.add("address", "from the pool, or from the network's own DHCP server, since it has no ip")
	}
	if m.Broken != nil {
		out.add("boots", "nothing, and shows this on its console: %s", m.Broken)
		return out
	}
	if m.Diskless() {
		out.add("boots", "Fedora CoreOS %s in memory, since it is diskless, from assets/%s", m.Cluster.OSVersion, m.Release().Path())
	} else {
		out.add("installs", "Fedora CoreOS %s on %s, once, from assets/%s", m.Cluster.OSVersion, m.Disk, m.Release().Path())
	}
	if m.Loader != "" {
		out.add("loader", "%s, unless it netboots with iPXE already", m.Loader)
	}
	if len(m.KernelArgs) > 0 {
		out.add("kernel args", "%s", strings.Trim(fmt.Sprint(m.KernelArgs), "[]"))
	}
	out.add("config", "Ignition %s for the profile %s, merged in this order:", m.Config().Spec(), m.Cluster.Profile)
	for _, part := range m.Parts {
		out.add("", "%s", part)
	}
	return out
}

// Explain says what a machine would get from this server now, and why.
func (f *Fleet) Explain(name string) ([]Fact, error) {
	if q, isQuery := QueryFor(name); isQuery && f.Site().Lookup(name) == nil {
		if m := f.Site().ByMAC(q.Labels.MAC()); m != nil {
			name = m.Name
		} else if f.Groups.Len() > 0 {
			match, err := f.Match(q.Labels)
			if err != nil {
				return nil, err
			}
			return ExplainMatch(match, q), nil
		}
	}
	var out facts
	err := f.ask(func(at *moment) *Refusal {
		machines, refusal := Selection{Names: []string{name}}.In(at.Snapshot)
		if refusal != nil {
			return refusal
		}
		m := at.withRecord(machines[0])
		row, _ := f.row(at, m.Machine)
		if out = ExplainEntry(m.Machine); m.Broken != nil {
			return nil
		}
		out.add("state", "%s", row.State)
		if !m.Diskless() || m.installed() {
			out.add("boots", "%s", m.explainBoot(at.now))
		}
		out.add("ticket", "%s", m.explainTicket())
		switch action, waits := at.next(m, at.tx.Cluster(m.Cluster.Name)); {
		case row.State == ledger.Ready:
			out.add("join", "nothing more, since it is ready")
		case action == Init:
			out.add("join", "init, since it is the first controller and no other has founded %s", m.Cluster.Name)
		case action == Join:
			out.add("join", "the %s secret, for %s", m.Role, m.Cluster.APIURL())
		default:
			out.add("join", "%s", waits)
		}
		if row.Problem != "" {
			out.add("problem", "%s", row.Message)
		}
		return nil
	})
	return out, err
}

func (m member) explainBoot(now time.Time) string {
	g := m.record.Generation
	switch {
	case !installDue(g):
		return fmt.Sprintf("its disk, since it is %s", g.State)
	case m.spared():
		return "its disk, since the guard found data on it"
	case m.stopped():
		return fmt.Sprintf("nothing, since its install has failed %d times", maxFailures)
	case !m.mayWipe(now):
		return fmt.Sprintf("the installer, which leaves %s alone if it holds data", m.Disk)
	case g.Install.Permit.Until.IsZero():
		return fmt.Sprintf("the installer, which wipes %s, since an install has begun on it", m.Disk)
	}
	return fmt.Sprintf("the installer, which wipes %s, since reprovision permits that until %s", m.Disk, g.Install.Permit.Until.UTC().Format(time.RFC3339))
}

func (m member) explainTicket() string {
	switch g := m.record.Generation; {
	case g.State == ledger.Installed:
		return "none, since it has one on its disk"
	case g.Claim == nil:
		return fmt.Sprintf("one good for %s, since no key has claimed this generation", m.Cluster.TicketTTL)
	case m.rejoins():
		return fmt.Sprintf("one good for %s, since the cluster file says `rejoin_on_boot: true`", m.Cluster.TicketTTL)
	default:
		return fmt.Sprintf("none, since key %s from %s has claimed it; `rackwake reprovision %s` starts anew", fingerprint(g.Claim.Key), g.Claim.From, m.Name)
	}
}
