package cli_test

import (
	"net"
	"strings"
	"testing"

	. "github.com/rackwake/rackwake/internal/testkit"
)

// This dnsmasq pings before it offers, and the host's own DHCP client holds its port.
func doctorFindsARival(t *testing.T, c cable) {
	client, err := net.ListenUDP("udp4", &net.UDPAddr{Port: 68})
	OK(t, err)
	defer client.Close()
	rival := c.dnsmasq("--dhcp-range=10.77.0.150,10.77.0.150 --dhcp-rapid-commit")
	newOperator(t, soundSite(nil)).doctor(1, asServer).has("problem others: 10.77.0.2 also gives out addresses", "ok others: no other server says", "warning controllers")
	rival.says("DHCPOFFER.* 52:54:00:00:00:01")
	Equal(t, "a lease was taken", strings.Contains(rival.output(), "DHCPREQUEST") || strings.Contains(rival.output(), "DHCPACK"), false)
}

func doctorFindsARivalOnThisHost(t *testing.T, c cable) {
	c.start(bareDnsmasq + leasing + "--interface=server --bind-interfaces").says("IP range")
	o := newOperator(t, soundSite(nil))
	o.doctor(1, asServer+shortWait).has("problem ports: UDP port 67", `problem others: 10.77.0.1 \(another program on this host\)`)
	o.serve("--interface server")
	o.doctor(0, shortWait).has(`ok others: 10.77.0.1 \(another program`, "ok dhcp: x86-64 UEFI is told to boot snponly.efi", "ok join").lacks("warning others")

	c.dnsmasq(leasing)
	o.doctor(0, shortWait).has("warning others: several servers give out addresses on server: 10.77.0.1 .*, 10.77.0.2")
}

func doctorFindsAnotherRackwake(t *testing.T, c cable) {
	o, other := newOperator(t, soundSite(nil)), newOperator(t, soundSite(nil))
	c.start(c.enter + "rackwake serve --interface client --data-path " + other.dirs.Data).says("msg=serving")
	o.doctor(1, asServer+shortWait).has(`problem others: 10.77.0.2 also tells node1 what to boot on server \(undionly.kpxe from 10.77.0.2\)`).lacks(".* gives out addresses")
}

func doctorAsProxy(t *testing.T, c cable) {
	o := newOperator(t, soundSite(nil))
	o.serve("--interface server")
	o.doctor(1, shortWait).has("problem others: no DHCP server offered an address", "problem dhcp: nobody offers node1").lacks(".* also tells")
	c.dnsmasq(leasing)
	o.doctor(0, shortWait).has("ok others: 10.77.0.2 gives out addresses", "ok dhcp: 10.77.0.2 offers node1 the address",
		"warning controllers: another DHCP server may change the address of node1", "ok dhcp: iPXE on x86-64 UEFI", "ok join").lacks("warning others")
	Contains(t, o.call(0, "status --unknown"), "No unlisted machine")
	Equal(t, "events", o.call(0, "events"), "")
}

// This dnsmasq ignores the MACs that it does not know.
func doctorReadsReservations(t *testing.T, c cable) {
	c.dnsmasq("--dhcp-range=10.77.0.0,static --dhcp-host=52:54:00:00:00:01,10.77.0.11 --dhcp-host=52:54:00:00:00:02,10.77.0.99")
	o := newOperator(t, soundSite(Files{"groups/lab.yaml": withKeys("node1", "ip: 10.77.0.11")}))
	o.doctor(0, "--interface server"+shortWait).has("ok controllers: .* node1", "ok others: 10.77.0.2 gives out").lacks("warning controllers")
	Write(t, o.dirs, Files{"groups/lab.yaml": strings.Replace(withKeys("node1", "ip: 10.77.0.11", "node2", "ip: 10.77.0.12", "node3", "ip: 10.77.0.13"), "workers:\n", "", 1) + "k8s_domain_name: api.example.com\n"})
	o.doctor(1, "node3 --interface server"+shortWait).has("ok controllers: .* node1$", "problem controllers: 10.77.0.2 offers node2 the address 10.77.0.99, and its ip is 10.77.0.12",
		"unchecked controllers: no offer was seen for node3", "problem dhcp: 10.77.0.2 offers no address to node3")
}

func doctorFindsABootServer(t *testing.T, c cable) {
	c.dnsmasq(leasing + "--dhcp-host=52:54:00:00:00:02,set:ours --dhcp-boot=tag:!ours,pxelinux.0")
	o := newOperator(t, soundSite(nil))
	o.doctor(1, "node1 --interface server"+shortWait).has(`problem others: 10.77.0.2 also tells node1 .*\(pxelinux.0 from 10.77.0.2\)`)
	o.doctor(0, "node2 --interface server"+shortWait).has("warning others: 10.77.0.2 also tells unlisted machines")
}

func doctorFollowsAnotherServer(t *testing.T, c cable) {
	o := newOperator(t, soundSite(Files{"groups/lab.yaml": withKeys("node1", "ip: 10.77.0.11")}))
	Write(t, o.dirs, Files{"dnsmasq.conf": o.call(0, "export dnsmasq --interface server")})
	c.dnsmasq(leasing + "--conf-file=" + o.dirs.Data + "/dnsmasq.conf")
	o.serve("--interface server --dhcp off")
	o.doctor(0, shortWait).has("ok dhcp: 10.77.0.2 tells BIOS to boot undionly.kpxe from 10.77.0.1", "ok tftp: x86-64 UEFI fetches snponly.efi",
		"ok dhcp: 10.77.0.2 tells iPXE on x86-64 UEFI to boot http://10.77.0.1:8080/boot.ipxe", "ok controllers", "ok join").lacks("warning dhcp", "warning tftp")
	Write(t, o.dirs, Files{"groups/lab.yaml": withKeys("node1", "ip: 10.77.0.11, loader: shim")})
	o.doctor(1, shortWait).has("problem dhcp: .* snponly.efi, and the machine's loader is shim")
	Equal(t, "events", o.call(0, "events"), "")
}

func doctorSeesAnotherServerGoAstray(t *testing.T, c cable) {
	c.dnsmasq(leasing + `--dhcp-match=set:ipxe,175 --dhcp-match=set:uefi,option:client-arch,7
		--dhcp-host=52:54:00:00:00:01,set:one --dhcp-host=52:54:00:00:00:02,set:two --dhcp-host=52:54:00:00:00:03,set:three
		--dhcp-boot=tag:one,undionly.kpxe,,10.77.0.1
		--dhcp-boot=tag:two,tag:uefi,snponly.efi --dhcp-boot=tag:two,tag:!uefi,tag:!ipxe,undionly.kpxe,,10.77.0.1 --dhcp-boot=tag:two,tag:!uefi,tag:ipxe,http://10.77.0.2/boot.ipxe
		--dhcp-boot=tag:three,tag:uefi,tag:!ipxe,snponly.efi,,10.77.0.1 --dhcp-boot=tag:three,tag:ipxe,http://10.77.0.1:8080/boot.ipxe`)
	o := newOperator(t, soundSite(nil))
	o.serve("--interface server --dhcp off")
	o.doctor(1, "node1"+shortWait).has("problem dhcp: .* iPXE on BIOS to load undionly.kpxe again, which would loop", "problem tftp: x86-64 UEFI cannot run undionly.kpxe")
	o.doctor(1, "node2"+shortWait).has("problem dhcp: .* snponly.efi from 10.77.0.2, which is not this server", "problem dhcp: .*10.77.0.2/boot.ipxe, which is not this server's script")
	o.doctor(0, "node3"+shortWait).has("warning dhcp: no server tells BIOS what to boot", "ok dhcp: .* iPXE on x86-64 UEFI")
}

func doctorBehindARelay(t *testing.T, _ cable) {
	o := newOperator(t, soundSite(Files{
		"groups/lab.yaml": withKeys("node1", "ip: 10.77.9.11", "node2", "ip: 10.77.9.12", "node3", "ip: 10.77.9.13"),
		"network.yaml":    "subnets: {cidr: 10.77.9.0/24, gateway: 10.77.9.1}",
	}))
	o.doctor(0, "--interface server"+noWait).has("unchecked others: .* every machine is on another network", "unchecked relay: .* node1", "unchecked dhcp: .* node1 is on another network")
	o.serve(asServer)
	o.doctor(0, noWait).has("unchecked relay: .* 10.77.9.0/24", "ok dhcp: BIOS is offered 10.77.9.11/24")
}

// As libvirt's is before its first guest starts.
func doctorOnAnIdleBridge(t *testing.T, c cable) {
	c.do("ip link del server", "ip link add server type bridge", "ip link add port master server type veth peer name guest",
		"ip address add 10.77.0.1/24 dev server", "ip link set server up")
	c.awaitCarrier(false)
	c.start(bareDnsmasq + leasing + "--interface=server --bind-interfaces").says("IP range")
	o := newOperator(t, soundSite(nil))
	o.serve("--interface server")
	o.doctor(0, shortWait).has("warning link: no port of the bridge", "unchecked others: only servers on this host", `ok others: 10.77.0.1 \(another program`, "ok dhcp: BIOS is told", "ok tftp")
}
