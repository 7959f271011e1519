package bmc_test

import (
	"bytes"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/binary"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rackwake/rackwake/internal/bmc"
	"github.com/rackwake/rackwake/internal/bmc/bmctest"
	"github.com/rackwake/rackwake/internal/site"
	. "github.com/rackwake/rackwake/internal/testkit"
)

func TestIPMI(t *testing.T) {
	t.Parallel()
	sim := bmctest.StartSim(t)
	m := target(t, "address: ipmi://admin@"+sim.HostPort, bmctest.Password, nil)
	for _, step := range []struct {
		order, log string
		power      bmc.State
	}{
		{"status", "", bmc.Off},
		{"off", "", bmc.Off},
		{"on", "power=1", bmc.On},
		{"on", "", bmc.On},
		{"cycle", "power=0 power=1", bmc.On},
		{"cycle netboot", "boot=pxe power=0 boot=pxe power=1", bmc.On},
		{"off", "power=0", bmc.Off},
		{"cycle netboot", "boot=pxe power=1", bmc.On},
	} {
		before := sim.Log()
		Equal(t, step.order, run(t, order(step.order), m, "").Power, step.power)
		Equal(t, step.order, strings.TrimSpace(strings.TrimPrefix(sim.Log(), before)), step.log)
	}
	run(t, order("off"), target(t, "address: ipmi://admin@"+sim.HostPort, "hunter22", nil), "refuses the user admin")
	run(t, order("off"), target(t, "address: ipmi://root@"+sim.HostPort, bmctest.Password, nil), "refuses the user root")
	run(t, order("off"), target(t, "address: ipmi://admin@"+sim.HostPort, strings.Repeat("hunter2", 3), nil), "a password 20")
}

// ipmi_sim keeps only the device of the boot flags, so this reads them off the wire.
func TestIPMIOnTheWire(t *testing.T) {
	t.Parallel()
	sim := bmctest.StartSim(t)
	for keys, flags := range map[string]string{"": "a0", ", boot_mode: uefi": "a0", ", boot_mode: bios": "80"} {
		address, seen := tap(t, sim.HostPort)
		r := run(t, order("on netboot"), target(t, "address: ipmi://admin@"+address+keys, bmctest.Password, nil), "")
		Equal(t, "UEFI", r.Mode == site.UEFI, flags == "a0")
		Contains(t, seen.String(),
			"auth 3\nauth 1\n", // HMAC-SHA256 of suite 17, which ipmi_sim lacks, then HMAC-SHA1 of suite 3
			"00 08: 03 08\n00 08: 05 "+flags+" 04 00 00 00\n", // no timeout; valid, once, perhaps EFI, and PXE
			"06 3c: ", // Close Session
		)
	}
}

func TestASilentBMCHoldsNoOther(t *testing.T) {
	t.Parallel()
	udp, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	OK(t, err)
	defer udp.Close()
	tcp, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	OK(t, err)
	defer tcp.Close()
	silent := []bmc.Target{
		target(t, fmt.Sprint("address: ipmi://admin@", udp.LocalAddr()), "x", nil),
		target(t, fmt.Sprint("address: redfish://admin@", tcp.Addr()), "x", nil),
	}
	o := order("status")
	o.Parallel = 3
	ctx, enough := context.WithCancel(t.Context())
	defer enough()
	results := o.Run(ctx, append(silent, pinned(t, bmctest.NewStandIn(t, system{}), "")), func(bmc.Result) { enough() })
	Equal(t, "the last machine, which was done first", results[2].Power, bmc.On)

	o.Timeout = 50 * time.Millisecond
	for _, m := range silent {
		run(t, o, m, "does not answer")
	}
}

// tap relays RMCP+ to a BMC. Knowing the password, it decrypts each request of cipher
// suite 3, and writes it as "NETFN COMMAND: DATA".
func tap(t *testing.T, to string) (string, *Buffer) {
	front, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	OK(t, err)
	back, err := new(net.Dialer).DialContext(t.Context(), "udp", to)
	OK(t, err)
	t.Cleanup(func() { front.Close(); back.Close() })
	seen := &Buffer{}
	const rmcpPlus, openSession, message1, message2, encrypted = 6, 0x10, 0x12, 0x13, 0xc0
	var rakp1, rakp2 []byte
	read := func(packet []byte) {
		if packet[4] != rmcpPlus {
			return
		}
		switch payload := slices.Clone(packet[16:][:binary.LittleEndian.Uint16(packet[14:])]); packet[5] {
		case openSession:
			fmt.Fprintf(seen, "auth %d\n", payload[12])
		case message1:
			rakp1 = payload
		case message2:
			rakp2 = payload
		case encrypted:
			// Both sides' random numbers, the role, and the user's name after its length.
			sessionKey := sign([]byte(bmctest.Password), slices.Concat(rakp1[8:24], rakp2[8:24], rakp1[24:25], rakp1[27:]))
			block, _ := aes.NewCipher(sign(sessionKey, bytes.Repeat([]byte{2}, 20))[:16]) // the size is right
			m := payload[16:]
			cipher.NewCBCDecrypter(block, payload[:16]).CryptBlocks(m, m)
			fmt.Fprintf(seen, "%02x %02x: % x\n", m[1]>>2, m[5], m[6:len(m)-int(m[len(m)-1])-2])
		}
	}
	go func() {
		for packet := make([]byte, 1500); ; {
			n, from, err := front.ReadFrom(packet)
			if err != nil {
				return
			}
			read(packet[:n])
			_, _ = back.Write(packet[:n]) // a lost packet fails the test
			if n, err = back.Read(packet); err != nil {
				return
			}
			if packet[5] != encrypted {
				read(packet[:n])
			}
			_, _ = front.WriteTo(packet[:n], from)
		}
	}()
	return front.LocalAddr().String(), seen
}

func sign(key, text []byte) []byte {
	mac := hmac.New(sha1.New, key)
	mac.Write(text)
	return mac.Sum(nil)
}
