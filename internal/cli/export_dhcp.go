package cli

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/rackwake/rackwake/internal/export"
	"github.com/rackwake/rackwake/internal/pxe"
)

type exportDnsmasq struct {
	Addresses addresses `embed:""`
}

type exportKea struct {
	Addresses addresses `embed:""`
	Fragment  bool      `help:"Print only what goes inside Dhcp4, for an <?include?>."`
}

type exportISC struct {
	Addresses addresses `embed:""`
}

func (c exportDnsmasq) Run(e *env) error {
	n, err := e.netboot(c.Addresses)
	if err != nil {
		return err
	}
	return e.printExport(n.Dnsmasq())
}

func (c exportKea) Run(e *env) error {
	n, err := e.netboot(c.Addresses)
	if err != nil {
		return err
	}
	result, err := n.Kea(c.Fragment)
	if err != nil {
		return err
	}
	return e.printExport(result)
}

func (c exportISC) Run(e *env) error {
	n, err := e.netboot(c.Addresses)
	if err != nil {
		return err
	}
	return e.printExport(n.ISC())
}

func (e *env) netboot(a addresses) (*export.Netboot, error) {
	all, err := a.resolveAll("")
	if err != nil {
		return nil, err
	}
	at := all[0]
	server, _ := netip.ParseAddr(at.host(at.boot)) // zero for a name
	if !server.Is4() {
		server = at.link.Prefix.Addr()
	}
	if !server.IsValid() {
		server, _ = netip.ParseAddr(at.boot.host)
	}
	switch {
	case !server.Is4() || server.IsLoopback() || server.IsUnspecified():
		return nil, usagef("firmware needs an IPv4 address at which it reaches this server; give --interface NAME or --advertise ADDRESS")
	case at.boot.port == 0:
		return nil, usagef("--address %s leaves the port open; give the one that `rackwake serve` listens on", at.boot)
	}
	s, err := e.wholeSite()
	if err != nil {
		return nil, err
	}
	bootURL := at.front().BootURL
	if slices.ContainsFunc(all, func(other endpoints) bool { return other.front().BootURL != bootURL }) {
		fmt.Fprintf(e.stderr, "warning: every machine is sent to %s, on %s; for another network's DHCP server, export with that --interface\n", server, at.link.Name)
	}
	if n := e.groups().Len(); n > 0 {
		fmt.Fprintf(e.stderr, "warning: only listed machines are sent to netboot, and not those of Matchbox's %s\n", count(n, "group"))
	}
	return export.NewNetboot(s, pxe.NewLoaders(e.dirs.Assets), server, bootURL)
}
