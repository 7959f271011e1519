package pxe

import (
	"bytes"
	"encoding/hex"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/insomniacslk/dhcp/dhcpv4"

	"github.com/rackwake/rackwake/internal/fleet"
	. "github.com/rackwake/rackwake/internal/testkit"
)

// FuzzDHCP expects a reply to go only to the listed machine, with its own address or none.
func FuzzDHCP(f *testing.F) {
	const ip = "10.77.0.50"
	seeds, _ := filepath.Glob("testdata/*.hex")
	for _, name := range seeds {
		text, err := os.ReadFile(name)
		OK(f, err)
		packet, err := hex.DecodeString(strings.Join(strings.Fields(string(text)), ""))
		OK(f, err)
		f.Add(packet, false, false)
		f.Add(packet, true, strings.Contains(name, "4011"))
	}
	files := capturedSite(ip)
	files["assets/loaders/undionly.kpxe"], files["assets/loaders/snponly.efi"] = "bios", "uefi"
	r := NewRig(f, files)
	f.Fuzz(func(t *testing.T, packet []byte, proxy, second bool) {
		b, port := bench{r, t, Server}, uint16(serverPort)
		if proxy {
			b.mode = Proxy
		}
		if proxy && second {
			port = proxyPort
		}
		reply, _ := b.exchange(packet, "0.0.0.0:68", port)
		if reply == nil {
			return
		}
		Equal(t, "opcode", reply.OpCode, dhcpv4.OpcodeBootReply)
		Equal(t, "xid", reply.TransactionID, dhcpv4.TransactionID(packet[4:8]))
		Equal(t, "who asked", hex.EncodeToString(packet[28:34]), strings.ReplaceAll(capturedMAC, ":", ""))
		Equal(t, "who is answered", reply.ClientHWAddr.String(), capturedMAC)
		if given := reply.YourIPAddr; !given.IsUnspecified() && (proxy || given.String() != ip) {
			t.Errorf("it is given %s", given)
		}
		if file := reply.BootFileName; file != "" && file != script && file != httpLoader && files["assets/loaders/"+file] == "" {
			t.Errorf("it is told to boot %q", file)
		}
	})
}

// FuzzTFTPName expects no name to lead to a file that is not for machines.
func FuzzTFTPName(f *testing.F) {
	const private = "private"
	r := NewRig(f, Files{
		"groups/lab.yaml": Lab, "secret": private, "assets/.hidden": private, "assets/loaders/.part": private, "assets/other": private,
		"assets/loaders/undionly.kpxe": "bios", "assets/fedora-coreos/kernel": "kernel",
	})
	OK(f, os.Symlink("../../secret", filepath.Join(r.Dirs.Assets, "loaders/link")))
	for _, seed := range []string{
		`\UNDIONLY.kpxe` + "\xff", "../../secret", "../other", `..\.hidden`, ".part", "link", "assets/fedora-coreos/kernel", "assets/fedora-coreos/../other",
		"/efi/grub.cfg", "machine/52:54:00:00:00:02/x86_64.cfg", "machine/';halt/x.cfg", "autoexec.ipxe",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, asked string) {
		served, name := files{r.Fleet, Loaders{assets: r.Dirs.Assets}}, tftpName(asked)
		from := fleet.Peer{Addr: netip.MustParseAddr("10.77.0.9")}
		check := func(file io.ReadSeeker) bool {
			content, err := io.ReadAll(file)
			if OK(t, err); bytes.Equal(content, []byte(private)) {
				t.Errorf("%q, read as %q, is served", asked, name)
			}
			return true
		}
		if file, err := served.forGRUB(name, from); err == nil {
			check(file)
			OK(t, file.Close())
		}
		_ = served.send(name, from, check) // most names have no file
	})
}
