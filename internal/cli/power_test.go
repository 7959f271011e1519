package cli_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/rackwake/rackwake/internal/bmc/bmctest"
	. "github.com/rackwake/rackwake/internal/testkit"
)

// rack is a site in which node2 and node3 are the stand-in's systems, and node1 has no bmc.
func rack(s *bmctest.StandIn) Files {
	file := OnDisks(Lab) + "bmc: {password_file: ../bmc-password, certificate_sha256: " + s.Pin() + "}\n"
	for id, domain := range []string{"node2.example.com", "node3.example.com"} {
		file = strings.Replace(file, domain, fmt.Sprintf("%s, bmc: %s/redfish/v1/Systems/%d", domain, s.Address(), id+1), 1)
	}
	return Files{"groups/lab.yaml": file, "bmc-password": bmctest.Password + "\r\n"}
}

func TestPower(t *testing.T) {
	t.Parallel()
	s := bmctest.NewStandIn(t, bmctest.System{}, bmctest.System{Power: "Off"})
	o := newOperator(t, rack(s))
	Contains(t, o.run(1, "power status"), "node1: groups/lab.yaml:5: it has no bmc", "node2: on\n", "node3: off\n", "1 of 3 machines failed: node1")
	for _, line := range []string{"power on", "power off --all node2", "power on node2 --parallel 0", "power off node2 --netboot"} {
		o.run(2, line)
	}
	Contains(t, o.run(1, "power off node2 node4 --yes"), "no machine \"node4\"")
	Contains(t, o.run(1, "power off --all", "n\n"), "Cut the power of node2, node3", "nothing was changed")
	Contains(t, o.run(1, "power cycle node2"), "Power-cycle node2", "nothing was changed")
	Equal(t, "resets", s.Log(), "")

	Contains(t, o.run(0, "power on --role worker --stagger 0"), "node2: already on\n", "node3: switched on\n")
	Contains(t, o.run(0, "power off node3 52-54-00-00-00-03", "y\n"), "node3: switched off\n")
	cycle := start(t, o.command("power cycle node1 node3 --netboot --yes --json"))
	cycle.ends(1)
	var rows []map[string]any
	OK(t, json.Unmarshal([]byte(cycle.stdout.String()), &rows))
	Contains(t, fmt.Sprint(rows[0]), "name:node1", "has no bmc")
	Equal(t, "node3", fmt.Sprint(rows[1]), "map[bmc:redfish://"+s.Listener.Addr().String()+"/redfish/v1/Systems/2 changed:true error: name:node3 netboot:true power:on]")

	// Which of the two is wrong is not known, so neither is switched.
	Write(t, o.dirs, Files{"groups/other.yaml": Header + "controllers:\n  - {name: x, mac: 525400000009, domain: x, bmc: " + s.Address() + "/redfish/v1/Systems/1}\n"})
	Contains(t, o.run(1, "power off node2 --yes"), "x has the same bmc as node2", "nothing was done")
	Equal(t, "resets", s.Log(), "2:On(Hdd,UEFI) 2:ForceOff 2:On(Pxe,UEFI)")
}

func TestReprovisionWithPower(t *testing.T) {
	t.Parallel()
	s := bmctest.NewStandIn(t, bmctest.System{}, bmctest.System{Refuses: "ForceOff"})
	o := newOperator(t, rack(s))
	server := o.serve(anyPorts)
	o.run(2, "reprovision node2 --power --cancel")
	Contains(t, o.run(1, "reprovision --all --power --yes"), "node1: groups/lab.yaml:5: it has no bmc", "nothing was changed")
	Contains(t, o.run(1, "reprovision node2 --power", "n\n"), "run `rackwake fetch` first", "WIPE /dev/sda of node2", "POWER-CYCLE node2", "nothing was changed")
	other := rack(s)
	other["groups/lab.yaml"] = strings.Replace(other["groups/lab.yaml"], "00:02", "00:22", 1)
	Contains(t, o.run(1, "reprovision node2 --power --yes --data-path "+Site(t, other).Data), "the server lists other machines")
	Write(t, o.dirs, Files{"bmc-password": bmctest.Password + " \n"})
	said := o.run(1, "reprovision node2 --power --yes")
	Contains(t, said, "refuses the user admin", "remove the space", "nothing was changed")
	Equal(t, "armed", strings.Contains(o.run(0, "events"), "reprovisioned"), false)
	Equal(t, "resets", s.Log(), "")

	Write(t, o.dirs, rack(s))
	said += o.run(1, "reprovision node3 node2 --power --yes --stagger 0")
	Contains(t, said, "node3: armed", "node2: power-cycled; netboots once (uefi)", "cannot switch it off",
		"`rackwake power cycle --netboot node3`", "`rackwake reprovision --cancel node3`")
	Equal(t, "resets", s.Log(), "1:ForceOff 1:On(Pxe,UEFI)")
	Contains(t, o.run(0, "reprovision --cancel node3"), "node3: cancelled")
	for _, line := range []string{"events", "explain node2", "status --json", "render node2"} {
		said += o.run(0, line)
	}
	Equal(t, "the password is shown", strings.Contains(said+server.output(), "hunter2"), false)
}

func TestPowerFromAnotherHost(t *testing.T) {
	t.Parallel()
	s := bmctest.NewStandIn(t, bmctest.System{}, bmctest.System{Power: "Off"})
	o := newOperator(t, rack(s))
	server := o.serve(anyPorts + " --admin-address 127.0.0.1:0")
	far, flags := o.elsewhere(server.adminURL())
	const otherSite = "the server lists other machines"
	Contains(t, far.call(1, "reprovision node2 --power --yes"+flags), otherSite)

	// Another site, with the same names.
	other := rack(s)
	other["groups/lab.yaml"] = strings.Replace(other["groups/lab.yaml"], "00:02", "00:22", 1)
	Write(t, far.dirs, other)
	Contains(t, far.call(1, "power off node2 --yes"+flags), otherSite)
	Contains(t, far.call(1, "power off --role worker --yes"+flags), otherSite)
	Equal(t, "resets", s.Log(), "")

	Write(t, far.dirs, rack(s))
	Contains(t, far.call(0, "power off node2 --yes"+flags), "node2: switched off")
	said := far.call(0, "reprovision node3 --power --yes"+flags)
	Contains(t, said, "node3: armed", "node3: switched on; netboots once")
	Equal(t, "this host's assets are taken for the server's", strings.Contains(said, "rackwake fetch"), false)
	server.stop()
	Contains(t, far.call(1, "power on node2"+flags), "without --admin-url")
	Equal(t, "resets", s.Log(), "1:ForceOff 2:On(Pxe,UEFI)")
}
