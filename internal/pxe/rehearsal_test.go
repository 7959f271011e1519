package pxe

import (
	"net"
	"net/netip"
	"testing"

	"github.com/insomniacslk/dhcp/dhcpv4"

	"github.com/rackwake/rackwake/internal/fleet"
	. "github.com/rackwake/rackwake/internal/testkit"
)

func TestOnlyThisHostMayRehearse(t *testing.T) {
	for name, c := range map[string]struct {
		from, relay, mark string
		want              fleet.Step
	}{
		"the doctor":           {"10.77.0.1:4000", "", Mark, ""},
		"this host, unmarked":  {"10.77.0.1:4000", "", "other", fleet.StepDHCP},
		"a machine":            {"0.0.0.0:68", "", Mark, fleet.StepDHCP},
		"loopback":             {"127.0.0.1:4000", "", Mark, fleet.StepDHCP},
		"a relay on this host": {"10.77.0.1:67", "10.77.9.1", Mark, fleet.StepDHCP},
	} {
		b := newBench(t, Proxy, Files{"groups/lab.yaml": Lab})
		p, err := dhcpv4.NewDiscovery(b.Site().ByName("node1").MACs[0][:], dhcpv4.WithGatewayIP(net.ParseIP(c.relay)),
			dhcpv4.WithOption(dhcpv4.OptClassIdentifier(Class)), dhcpv4.WithGeneric(MarkOption, []byte(c.mark)))
		OK(t, err)
		req, _ := classify(p.ToBytes(), netip.MustParseAddrPort(c.from), serverPort)
		reply, _ := b.responder().respondOrRehearse(req)
		Equal(t, name+" gets", reply.BootFileName, "undionly.kpxe")
		Equal(t, name+" leaves", b.Row("node1").Step, c.want)
	}
}
