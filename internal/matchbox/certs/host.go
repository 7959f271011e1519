package certs

import (
	"crypto/x509"
	"fmt"
	"net/netip"
	"regexp"
	"strings"
)

// A Host is a name or an address by which clients reach the server.
type Host struct {
	name string
	addr netip.Addr
}

// The last label starts with a letter, so that a mistyped address does not pass for a name.
var hostName = regexp.MustCompile(`^(\*\.)?([a-z0-9_][a-z0-9_-]*\.)*[a-z][a-z0-9_-]*$`)

// UnmarshalText parses a DNS name or an IP address.
func (h *Host) UnmarshalText(text []byte) error {
	addr, err := netip.ParseAddr(string(text))
	name := strings.TrimSuffix(strings.ToLower(string(text)), ".")
	switch {
	case err == nil && addr.IsUnspecified():
		return fmt.Errorf("%s is where a server listens; name the address that clients dial", addr)
	case err == nil:
		*h = Host{addr: addr.WithZone("")}
	case hostName.MatchString(name):
		*h = Host{name: name}
	default:
		return fmt.Errorf("%q is neither a DNS name nor an IP address; leave out any scheme and port", text)
	}
	return nil
}

func (h Host) String() string {
	if h.addr.IsValid() {
		return h.addr.String()
	}
	return h.name
}

func (h Host) addTo(cert *x509.Certificate) {
	if h.addr.IsValid() {
		cert.IPAddresses = append(cert.IPAddresses, h.addr.AsSlice())
	} else {
		cert.DNSNames = append(cert.DNSNames, h.name)
	}
}
