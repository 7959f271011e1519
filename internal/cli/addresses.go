package cli

import (
	"cmp"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/rackwake/rackwake/internal/fleet"
	"github.com/rackwake/rackwake/internal/pxe"
	"github.com/rackwake/rackwake/internal/site"
)

// addresses are the flags that decide the URLs in a machine's script and config.
type addresses struct {
	Interfaces []string `name:"interface" placeholder:"NAME" help:"An interface that machines are on; repeat it for more. Addresses then default to its own."`
	Address    string   `placeholder:"HOST:PORT" help:"The HTTP listener. Default: 127.0.0.1:8080."`
	Advertise  string   `placeholder:"HOST" help:"The name or address by which machines reach this server. Default: that of --address."`
}

type hostPort struct {
	host string
	port uint16
}

func (h hostPort) String() string {
	return net.JoinHostPort(h.host, strconv.Itoa(int(h.port)))
}

// everywhere reports whether h listens on all of the host's addresses.
func (h hostPort) everywhere() bool {
	addr, err := netip.ParseAddr(h.host)
	return h.host == "" || err == nil && addr.IsUnspecified()
}

// endpoints are the addresses with their defaults filled in.
type endpoints struct {
	// link is zero without --interface.
	link       pxe.Link
	boot, join hostPort
	advertise  string
	// fallback is advertised for a listener on all addresses.
	fallback string
}

func parseHostPort(flag, text string, otherwise hostPort) (hostPort, error) {
	if text == "" {
		return otherwise, nil
	}
	host, digits, err := net.SplitHostPort(text)
	port, portErr := strconv.ParseUint(digits, 10, 16)
	if err == nil && host != "" {
		host, err = site.ParseHost(host)
	}
	if err != nil || portErr != nil {
		return hostPort{}, usagef("%s %q is not a host and a port; write it as in %s", flag, text, otherwise)
	}
	return hostPort{host, uint16(port)}, nil
}

// interfaces returns each name once. An empty variable names none.
func (a addresses) interfaces() (names []string) {
	for _, name := range a.Interfaces {
		if name = strings.TrimSpace(name); name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// resolveAll returns the endpoints of each interface, or the one set that there is without any.
func (a addresses) resolveAll(joinAddress string) ([]endpoints, error) {
	names := a.interfaces()
	if names == nil {
		names = []string{""}
	}
	all := make([]endpoints, len(names))
	for i, name := range names {
		var err error
		if all[i], err = a.resolveOn(name, joinAddress); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (a addresses) resolveOn(iface, joinAddress string) (endpoints, error) {
	var at endpoints
	var err error
	if a.Advertise != "" {
		if at.advertise, err = site.ParseHost(strings.Trim(a.Advertise, "[]")); err != nil || (hostPort{host: at.advertise}).everywhere() {
			return at, usagef("--advertise %q is not a host name or a host's address; give one, without a scheme or a port", a.Advertise)
		}
	}
	if at.boot, err = parseHostPort("--address", a.Address, hostPort{"127.0.0.1", 8080}); err != nil {
		return at, err
	}
	if iface != "" {
		prefer, _ := netip.ParseAddr(cmp.Or(at.advertise, at.boot.host)) // zero for a name
		if at.link, err = pxe.FindLink(iface, prefer); err != nil {
			return at, err
		}
		if at.fallback = at.link.Prefix.Addr().String(); a.Address == "" {
			at.boot.host = at.fallback
		}
	}
	if at.join, err = parseHostPort("--join-address", joinAddress, hostPort{at.boot.host, 8443}); err != nil {
		return at, err
	}
	if !at.boot.everywhere() {
		at.fallback = at.boot.host
	}
	if at.host(at.boot) == "" {
		return at, usagef("--address %s listens everywhere, so say how machines reach this server with --advertise or --interface", at.boot)
	}
	for _, listener := range []hostPort{at.boot, at.join} {
		if addr, _ := netip.ParseAddr(at.host(listener)); addr.IsLoopback() && iface != "" && !at.link.Prefix.Addr().IsLoopback() {
			return at, usagef("machines on %s cannot reach %s; leave the address out, and the interface's own is used", iface, addr)
		}
	}
	return at, nil
}

// host is how machines reach a listener. It never comes from a request.
func (at endpoints) host(listener hostPort) string {
	if listener.everywhere() {
		return cmp.Or(at.advertise, at.fallback)
	}
	return cmp.Or(at.advertise, listener.host)
}

func (at endpoints) url(scheme string, listener hostPort) string {
	return scheme + "://" + hostPort{at.host(listener), listener.port}.String()
}

func (at endpoints) front() fleet.Front {
	return fleet.Front{BootURL: at.url("http", at.boot), JoinURL: at.url("https", at.join)}
}
