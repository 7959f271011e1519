package export_test

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/dhcpv4/server4"
	"github.com/insomniacslk/dhcp/iana"

	"github.com/rackwake/rackwake/internal/export"
	"github.com/rackwake/rackwake/internal/pxe"
	. "github.com/rackwake/rackwake/internal/testkit"
)

// The DHCP server is on 10.77.0.1, and Rackwake is on another host.
const (
	rackwake = "10.77.0.2"
	bootURL  = "http://" + rackwake + ":8080"
	script   = bootURL + "/boot.ipxe"
	patience = time.Minute
)

const rack = Header + `controllers:
  - {name: fixed, mac: "52:54:00:00:00:01", domain: node1.example.com, ip: 10.77.0.11}
workers:
  - {name: pooled, mac: "52:54:00:00:00:02", domain: node2.example.com}
  - {name: two-nics, mac: ["52:54:00:00:00:03", "52:54:00:00:00:04"], domain: ignore, ip: 10.77.0.13}
  - {name: reserved-by-hand, mac: "52:54:00:00:00:05", domain: node5.example.com}
  - {name: arm, mac: "52:54:00:00:00:06", domain: node6.example.com, arch: aarch64}
  - {name: secure, mac: "52:54:00:00:00:07", domain: node7.example.com, loader: shim}
  - {name: drivers, mac: "52:54:00:00:00:08", domain: node8.example.com, loader: ipxe}
  - {name: own, mac: "52:54:00:00:00:09", domain: node9.example.com, loader: own.efi}
`

func netboot(t *testing.T) *export.Netboot {
	t.Helper()
	files := Files{"groups/rack.yaml": rack}
	for _, name := range strings.Fields("undionly.kpxe snponly.efi ipxe-arm64.efi shimx64.efi grubx64.efi ipxe.pxe ipxe.efi own.efi") {
		files["assets/loaders/"+name] = "a placeholder"
	}
	s, dirs := load(t, files)
	n, err := export.NewNetboot(s, pxe.NewLoaders(dirs.Assets), netip.MustParseAddr(rackwake), bootURL)
	OK(t, err)
	return n
}

func TestDnsmasq(t *testing.T) {
	if !inNamespace(t) {
		return
	}
	dir := Site(t, Files{"rackwake.conf": netboot(t).Dnsmasq().String()}).Data
	startServer(t, dir, "IP range", "dnsmasq", "--no-daemon --conf-file=rackwake.conf --port=0 --interface=server --leasefile-ro --no-ping "+
		"--dhcp-range=10.77.0.100,10.77.0.199 --dhcp-host=52:54:00:00:00:05,10.77.0.15")
	replay(t)
}

func TestISC(t *testing.T) {
	if !inNamespace(t) {
		return
	}
	dir := Site(t, Files{"leases": "", "rackwake.conf": netboot(t).ISC().String(), "dhcpd.conf": `ping-check false;
include "rackwake.conf";
subnet 10.77.0.0 netmask 255.255.255.0 { range 10.77.0.100 10.77.0.199; }
host own { hardware ethernet 52:54:00:00:00:05; fixed-address 10.77.0.15; }
`}).Data
	startServer(t, dir, "Server starting service", unpacked(t, "dhcpd"), "-4 -d --no-pid -cf dhcpd.conf -lf "+dir+"/leases server")
	replay(t)
}

func TestKea(t *testing.T) {
	if !inNamespace(t) {
		return
	}
	whole, err := netboot(t).Kea(false)
	OK(t, err)
	fragment, err := netboot(t).Kea(true)
	OK(t, err)
	dir := Site(t, Files{"whole.json": whole.String(), "rackwake.json": fragment.String(), "kea.conf": `{"Dhcp4": {
  <?include "rackwake.json"?>,
  "interfaces-config": {"interfaces": ["server"], "service-sockets-max-retries": 1000, "service-sockets-retry-wait-time": 10},
  "lease-database": {"type": "memfile", "persist": false},
  "subnet4": [{"id": 1, "subnet": "10.77.0.0/24", "pools": [{"pool": "10.77.0.100-10.77.0.199"}],
    "reservations": [{"hw-address": "52:54:00:00:00:05", "ip-address": "10.77.0.15"}]}]
}}`}).Data
	if out, err := command(t, dir, unpacked(t, "kea-dhcp4"), "-t whole.json").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	startServer(t, dir, "DHCP4_STARTED", unpacked(t, "kea-dhcp4"), "-c kea.conf")
	replay(t)
}

// replay sends what real firmware sent, from each kind of machine, and checks the offers.
func replay(t *testing.T) {
	t.Helper()
	c := newClient(t)
	for packet, file := range map[string]string{
		"bios-plain-rom": "undionly.kpxe", "uefi": "snponly.efi", "uefi-http": bootURL + "/loaders/snponly.efi",
		"bios-ipxe": script, "uefi-ipxe": script, "uefi-ipxe-other-user-class": script, "linux-udhcpc": "",
	} {
		c.offer(packet, 1, "10.77.0.11", file)
		c.offer(packet, 2, pool, file)
		c.offer(packet, 5, "10.77.0.15", file)
		c.offer(packet, 99, pool, "")
	}
	c.offer("uefi", 3, "10.77.0.13", "snponly.efi")
	c.offer("uefi", 4, "10.77.0.13", "snponly.efi")
	c.offer("arm64", 6, pool, "ipxe-arm64.efi")
	c.offer("arm64-ipxe", 6, pool, script)
	c.offer("uefi-http", 6, pool, bootURL+"/loaders/ipxe-arm64.efi", dhcpv4.WithOption(dhcpv4.OptClientArch(19)))
	c.offer("uefi", 7, pool, "shimx64.efi")
	c.offer("bios-plain-rom", 7, pool, "")
	c.offer("uefi", 8, pool, "ipxe.efi")
	c.offer("bios-plain-rom", 8, pool, "ipxe.pxe")
	c.offer("uefi-http", 9, pool, bootURL+"/loaders/own.efi")
	c.offer("uefi-ipxe", 9, pool, script)

	c.offer("uefi", 1, "10.77.0.11", "snponly.efi", dhcpv4.WithOption(dhcpv4.OptClientArch(9)))
	c.offer("uefi", 1, "10.77.0.11", "", dhcpv4.WithOption(dhcpv4.OptClientArch(iana.EFI_ITANIUM)))
	c.offer("bios-plain-rom", 1, "10.77.0.11", "undionly.kpxe", dhcpv4.WithoutOption(dhcpv4.OptionClientSystemArchitectureType))
	for _, features := range [][]byte{{0x18, 1, 1, 0x21, 1, 1}, {0x13, 1, 1, 0x21, 1, 1}} { // no HTTP; no bzImage
		c.offer("bios-ipxe", 1, "10.77.0.11", "undionly.kpxe", dhcpv4.WithGeneric(dhcpv4.GenericOptionCode(175), features))
	}
}

func inNamespace(t *testing.T) bool {
	t.Helper()
	t.Parallel()
	return InNamespace(t, "52:54:00:00:00:01")
}

func unpacked(t *testing.T, program string) string {
	t.Helper()
	return filepath.Join(Input(t, "RACKWAKE_TEST_DHCP_SERVERS", "test-unit"), program)
}

func command(t *testing.T, dir, program, args string) *exec.Cmd {
	t.Helper()
	_, err := exec.LookPath(program)
	Require(t, err)
	cmd := exec.CommandContext(t.Context(), program, strings.Fields(args)...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "KEA_PIDFILE_DIR="+dir, "KEA_LOCKFILE_DIR="+dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

// startServer runs a DHCP server until the test ends, and waits until it says ready.
func startServer(t *testing.T, dir, ready, program, args string) {
	t.Helper()
	var output Buffer
	cmd, ended := command(t, dir, program, args), make(chan struct{})
	cmd.Stdout, cmd.Stderr = &output, &output
	OK(t, cmd.Start())
	go func() {
		_ = cmd.Wait() // it is killed
		close(ended)
	}()
	t.Cleanup(func() {
		if <-ended; t.Failed() {
			t.Log(output.String())
		}
	})
	Until(t, patience, ready, func() bool {
		select {
		case <-ended:
			t.Fatalf("%s has ended", program)
		default:
		}
		return strings.Contains(output.String(), ready)
	})
}

type client struct {
	t    *testing.T
	conn *net.UDPConn
}

func newClient(t *testing.T) client {
	t.Helper()
	// Both ends of the cable are in one namespace, so packets come from a local address.
	for setting, value := range map[string]string{"all/rp_filter": "0", "client/rp_filter": "0", "server/rp_filter": "0", "all/accept_local": "1"} {
		OK(t, os.WriteFile("/proc/sys/net/ipv4/conf/"+setting, []byte(value), 0))
	}
	conn, err := server4.NewIPv4UDPConn("client", &net.UDPAddr{Port: dhcpv4.ClientPort})
	OK(t, err)
	t.Cleanup(func() { conn.Close() })
	return client{t, conn}
}

// pool stands for any address of the server's range.
const pool = "10.77.0.1xx"

// offer sends a captured discover from the MAC that ends in nic.
func (c client) offer(packet string, nic byte, addr, file string, changes ...dhcpv4.Modifier) {
	c.t.Helper()
	text, err := os.ReadFile("../pxe/testdata/" + packet + "-discover.hex")
	OK(c.t, err)
	raw, err := hex.DecodeString(strings.TrimSpace(string(text)))
	OK(c.t, err)
	discover, err := dhcpv4.FromBytes(raw)
	OK(c.t, err)
	discover.ClientHWAddr = net.HardwareAddr{0x52, 0x54, 0, 0, 0, nic}
	if discover.Options.Has(dhcpv4.OptionClientIdentifier) {
		discover.UpdateOption(dhcpv4.OptClientIdentifier(slices.Concat([]byte{1}, discover.ClientHWAddr)))
	}
	discover.TransactionID, err = dhcpv4.GenerateTransactionID()
	OK(c.t, err)
	discover.SetBroadcast()
	for _, change := range changes {
		change(discover)
	}

	reply, what := c.exchange(discover), fmt.Sprintf("%s from NIC %d", packet, nic)
	got := reply.YourIPAddr.String()
	if len(got) == len(pool) {
		got = got[:len(got)-2] + "xx"
	}
	Equal(c.t, what, fmt.Sprint(reply.MessageType(), " ", got, " ", cmp.Or(reply.BootFileNameOption(), reply.BootFileName)), "OFFER "+addr+" "+file)
	Equal(c.t, what+": the file field", reply.BootFileName, file)
	Equal(c.t, what+": Rackwake is the next server", reply.ServerIPAddr.String() == rackwake, file != "")
	// PXEClient here would send firmware to port 4011.
	class := ""
	if file != "" && strings.HasPrefix(discover.ClassIdentifier(), "HTTPClient") {
		class = "HTTPClient"
	}
	Equal(c.t, what+": option 60", reply.ClassIdentifier(), class)
}

// exchange asks again as firmware does: a server may say that it runs before it listens.
func (c client) exchange(discover *dhcpv4.DHCPv4) *dhcpv4.DHCPv4 {
	c.t.Helper()
	var reply *dhcpv4.DHCPv4
	buffer := make([]byte, 1500)
	for deadline := time.Now().Add(patience); reply == nil || reply.TransactionID != discover.TransactionID; {
		if time.Now().After(deadline) {
			c.t.Fatalf("no offer for %s", discover.Summary())
		}
		if reply == nil {
			_, err := c.conn.WriteToUDP(discover.ToBytes(), &net.UDPAddr{IP: net.IPv4bcast, Port: dhcpv4.ServerPort})
			OK(c.t, err)
		}
		OK(c.t, c.conn.SetReadDeadline(time.Now().Add(time.Second)))
		n, err := c.conn.Read(buffer)
		if reply = nil; !errors.Is(err, os.ErrDeadlineExceeded) {
			OK(c.t, err)
			reply, err = dhcpv4.FromBytes(buffer[:n])
			OK(c.t, err)
		}
	}
	return reply
}
