package lab

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

// StartRouter plugs somebody else's DHCP server into the bridge: a dnsmasq that leases
// addresses, and knows of PXE only what the options tell it. It has a namespace of its
// own because Rackwake needs port 67 too. In proxy mode Serve calls it.
func (l *Lab) StartRouter(ctx context.Context, options ...string) error {
	router, err := l.AddHost(ctx, routerAddress)
	if err != nil {
		return err
	}
	options = append(options, "--interface=eth0", "--no-ping", "--dhcp-range="+PoolFirst+","+PoolLast+",1h")
	for _, s := range l.subnets {
		if !s.relayed() {
			continue
		}
		if err := router.ns.ip(ctx, routeToRelayed(s)); err != nil {
			return err
		}
		options = append(options, fmt.Sprintf("--dhcp-range=set:far,%s,%s,255.255.255.0,1h", s.Pool.First, s.Pool.Last), "--dhcp-option=tag:far,option:router,"+s.Gateway.String())
	}
	return l.startDnsmasq(ctx, router.ns, "dnsmasq", options...)
}

func (l *Lab) startDnsmasq(ctx context.Context, ns *namespace, name string, options ...string) error {
	if _, err := exec.LookPath("dnsmasq"); err != nil {
		return fmt.Errorf("another DHCP server or a relay needs dnsmasq: install dnsmasq-base: %w", err)
	}
	p, err := l.spawn(ns, name, exec.Command("dnsmasq", append(options,
		"--no-daemon", // which also keeps it root, as namespace.start requires
		"--conf-file=/dev/null", "--port=0", "--dhcp-leasefile="+filepath.Join(l.dir.path, name+".leases"))...))
	if err != nil {
		return err
	}
	return l.Until(ctx, name+" to start", func() (bool, error) {
		log, err := p.readLog()
		return strings.Contains(log, "started"), err
	})
}
