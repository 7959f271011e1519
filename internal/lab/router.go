package lab

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

// startRouter plugs somebody else's DHCP server into the bridge: a dnsmasq that
// leases addresses and knows nothing of PXE. It has a namespace of its own
// because Rackwake needs port 67 too.
func (l *Lab) startRouter(ctx context.Context) error {
	if _, err := exec.LookPath("dnsmasq"); err != nil {
		return fmt.Errorf("proxy mode needs another DHCP server: install dnsmasq-base: %w", err)
	}
	ns, err := l.addNamespace()
	if err != nil {
		return err
	}
	err = l.net.ip(ctx,
		fmt.Sprintf("link add router type veth peer name eth0 netns %d", ns.threadID),
		"link set router master "+bridge+" up")
	if err != nil {
		return err
	}
	if err := ns.ip(ctx, "address add "+routerAddress+prefixLength+" dev eth0", "link set eth0 up"); err != nil {
		return err
	}
	p, err := l.spawn(ns, "dnsmasq", exec.Command("dnsmasq",
		"--no-daemon", // which also keeps it root, as namespace.start requires
		"--conf-file=/dev/null", "--port=0", "--interface=eth0", "--no-ping",
		"--dhcp-range="+PoolFirst+","+PoolLast+",1h",
		"--dhcp-leasefile="+filepath.Join(l.dir.path, "dnsmasq.leases")))
	if err != nil {
		return err
	}
	return l.Until(ctx, "dnsmasq to start", func() (bool, error) {
		log, err := p.readLog()
		return strings.Contains(log, "started"), err
	})
}
