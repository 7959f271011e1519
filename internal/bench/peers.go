package bench

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// dnsmasqConfig lifts dnsmasq's limits and turns off what would only slow it: DNS, and
// the ping before an offer.
const dnsmasqConfig = `port=0
user=root
pid-file=
log-facility=-
interface=` + servers + `
bind-interfaces
no-ping
dhcp-authoritative
dhcp-lease-max=100000
dhcp-range=10.77.0.0,static,255.255.0.0,48h
dhcp-no-override
dhcp-match=set:ipxe,175
dhcp-boot=tag:!ipxe,` + loaderName + `
enable-tftp
tftp-max=2000
`

// writeDnsmasq gives dnsmasq a site's machines and loader, and returns its folder. web is
// where iPXE is to find its script.
func (r *run) writeDnsmasq(s site, web string) (string, error) {
	var config strings.Builder
	fmt.Fprintf(&config, "%stftp-root=%s\ndhcp-boot=tag:ipxe,http://%s/boot.ipxe\n", dnsmasqConfig, filepath.Dir(s.loader()), web)
	for m := range machine(s.machines) {
		fmt.Fprintf(&config, "dhcp-host=%s,%s,%s\n", m.mac(), m.addr(), m.name())
	}
	return r.newFolder(map[string]string{"dnsmasq.conf": config.String()})
}

func (r *run) startDnsmasq(dir string) (*process, error) {
	program, err := exec.LookPath("dnsmasq")
	if err != nil {
		return nil, fmt.Errorf("%w; install dnsmasq-base", err)
	}
	p, err := r.start("dnsmasq", program, "--keep-in-foreground", "--conf-file="+filepath.Join(dir, "dnsmasq.conf"), "--dhcp-leasefile="+filepath.Join(dir, "leases"))
	if err != nil {
		return nil, err
	}
	return p, p.await(func() error {
		if !bytes.Contains(p.output(), []byte("TFTP root is")) { // said after its sockets are bound
			return errors.New("it has not started")
		}
		return nil
	})
}

// widenBuffers gives a process's sockets a large receive buffer. dnsmasq has no option for
// that, and net.core.rmem_default, by which its user would do it, belongs to the host.
func widenBuffers(p *process) error {
	handle, err := unix.PidfdOpen(p.cmd.Process.Pid, 0)
	if err != nil {
		return err
	}
	defer unix.Close(handle)
	files, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", p.cmd.Process.Pid))
	if err != nil {
		return err
	}
	for _, file := range files {
		var number int
		if _, err := fmt.Sscan(file.Name(), &number); err != nil {
			return err
		}
		fd, err := unix.PidfdGetfd(handle, number, 0)
		if errors.Is(err, unix.EBADF) {
			continue // closed since
		} else if err != nil {
			return err
		}
		err = widenBuffer(fd)
		if unix.Close(fd); err != nil && !errors.Is(err, unix.ENOTSOCK) {
			return err
		}
	}
	return nil
}

func widenBuffer(socket int) error {
	return unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, 4<<20)
}

// writeMatchbox gives Matchbox a group for each machine, and one profile whose template
// is the role's snippet with the host name. It returns the folder.
func (r *run) writeMatchbox(machines int, address string) (string, error) {
	release := "/assets/fedora-coreos/" + osVersion + "/x86_64"
	files := map[string]string{
		"ignition/worker.yaml": strings.Replace(roleSnippet, "  files:\n", "  files:\n    - {path: /etc/hostname, contents: {inline: {{.domain}} }}\n", 1),
		"profiles/worker.json": fmt.Sprintf(`{"id": "worker", "ignition_id": "worker.yaml", "boot": {
			"kernel": "%[1]s/kernel", "initrd": ["--name main %[1]s/initramfs.img"],
			"args": ["initrd=main", "coreos.live.rootfs_url=http://%[2]s%[1]s/rootfs.img", "ignition.firstboot", "ignition.platform.id=metal",
				"ignition.config.url=http://%[2]s/ignition?mac=${mac:hexhyp}"]}}`, release, address),
	}
	for m := range machine(machines) {
		files["groups/"+m.name()+".json"] = fmt.Sprintf(`{"id": %q, "profile": "worker", "selector": {"mac": %q}, "metadata": {"domain": %q}}`, m.name(), m.mac(), m.domain())
	}
	return r.newFolder(files)
}

func (r *run) startMatchbox(dir, address string) (server, error) {
	p, err := r.start("matchbox", r.Matchbox, "-address", address, "-data-path", dir, "-assets-path", "")
	if err != nil {
		return server{}, err
	}
	s := server{process: p, address: address}
	return s, s.awaitPath("/")
}
