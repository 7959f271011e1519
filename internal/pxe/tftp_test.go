package pxe

import (
	"bytes"
	"context"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pin/tftp/v3"

	. "github.com/rackwake/rackwake/internal/testkit"
)

var loader = strings.Repeat("0123456789", 1000)

// startTFTP serves on loopback until the test ends, which it must not hold up.
func startTFTP(t *testing.T) (bench, *net.UDPAddr) {
	t.Helper()
	b := newBench(t, Off, Files{"groups/lab.yaml": Lab, "assets/loaders/ipxe.efi": loader, "assets/other": "other"})
	conn, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	OK(t, err)
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- serveTFTP(ctx, conn, b.responder()) }()
	t.Cleanup(func() {
		stop()
		OK(t, <-done)
	})
	return b, conn.LocalAddr().(*net.UDPAddr)
}

func TestTFTPNames(t *testing.T) {
	b, server := startTFTP(t)
	OK(t, os.Remove(filepath.Join(b.Dirs.Assets, "loaders/snponly.efi")))
	OK(t, os.Symlink("../../state/keys.json", filepath.Join(b.Dirs.Assets, "loaders/snponly.efi")))
	client, err := tftp.NewClient(server.String())
	OK(t, err)
	read := func(name string) string {
		var file bytes.Buffer
		transfer, err := client.Receive(name, "octet")
		if err == nil {
			_, err = transfer.WriteTo(&file)
		}
		if err != nil {
			return err.Error()
		}
		return file.String()
	}
	for _, name := range []string{"ipxe.efi", "/ipxe.efi", `\ipxe.efi`, "//IPXE.EFI", "./ipxe.efi", "ipxe.efi\xff", "ipxe.efi\xff\x01junk"} {
		Equal(t, name, read(name) == loader, true)
	}
	Contains(t, read("/autoexec.ipxe"), "#!ipxe\n", script)
	for _, name := range []string{"grub.cfg", "/grub/grub.cfg", "/EFI/fedora/grub.cfg"} {
		Contains(t, read(name), "/machine/${net_default_mac}/${grub_cpu}.cfg")
	}
	known := "/machine/" + b.Row("node1").MAC.String()
	Contains(t, read(known+"/x86_64.cfg"), "if linux /assets/fedora-coreos/")
	Contains(t, read(known+"/arm64.cfg"), "it is aarch64, and its entry is for x86_64")
	Contains(t, read("/machine/"+capturedMAC+"/x86_64.cfg"), "no boot script", "exit 1")
	for _, name := range []string{"", "../other", "assets/other", "assets/fedora-coreos/../other", "../../state/keys.json", `..\..\state\keys.json`, "/etc/passwd", "../loaders/ipxe.efi", "snponly.efi"} {
		Equal(t, name, read(name), "code: 1, message: no such file\x00")
	}
	Contains(t, b.Scrape(), `rackwake_tftp_transfers_total{outcome="missing"} 9`)
	if _, err := client.Send("ipxe.efi", "octet"); err == nil {
		t.Error("a write was accepted")
	}
}

// OVMF asks for the size, aborts, and asks again.
func TestReplayTFTP(t *testing.T) {
	b, server := startTFTP(t)
	var conn *net.UDPConn
	send := func(packet []byte, to *net.UDPAddr) {
		if to == server { // each request comes from a new port
			var err error
			conn, err = net.ListenUDP("udp4", &net.UDPAddr{IP: server.IP})
			OK(t, err)
			opened := conn
			t.Cleanup(func() { opened.Close() })
			OK(t, conn.SetDeadline(time.Now().Add(time.Minute)))
		}
		_, err := conn.WriteToUDP(packet, to)
		OK(t, err)
	}
	// receive skips the repeats that a slow run may cause.
	receive := func(wanted func([]byte) bool) ([]byte, *net.UDPAddr) {
		for buffer := make([]byte, 2048); ; {
			n, from, err := conn.ReadFromUDP(buffer)
			if OK(t, err); wanted(buffer[:n]) {
				return buffer[:n], from
			}
		}
	}

	send(captured(t, "uefi-tftp-size-probe"), server)
	options, transfer := receive(func([]byte) bool { return true })
	Contains(t, string(options), "\x00\x06", "tsize\x0010000\x00")
	send([]byte("\x00\x05\x00\x08abort\x00"), transfer)

	send(captured(t, "uefi-tftp-read"), server)
	options, transfer = receive(func([]byte) bool { return true })
	Equal(t, "options", string(options), "\x00\x06blksize\x001388\x00")
	var file []byte
	for block := byte(0); len(file) < len(loader); block++ {
		send([]byte{0, 4, 0, block}, transfer)
		data, _ := receive(func(p []byte) bool { return bytes.HasPrefix(p, []byte{0, 3, 0, block + 1}) })
		file = append(file, data[4:]...)
	}
	Equal(t, "file", string(file), loader)
	Until(t, time.Minute, "the aborted transfer to be counted", func() bool {
		return strings.Contains(b.Scrape(), `rackwake_tftp_transfers_total{outcome="aborted"} 1`)
	})
}
