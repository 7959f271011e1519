package cli

import (
	"net/netip"
	"slices"

	"github.com/rackwake/rackwake/internal/dns"
	"github.com/rackwake/rackwake/internal/site"
)

type dnsOptions struct {
	On        bool     `name:"dns" help:"Answer DNS for the machines' domains and the API's name, and forward the rest for the machines' networks."`
	Upstreams []string `name:"dns-upstream" placeholder:"IP[:PORT]" help:"A server to forward to; repeat it for more. Default: those of /etc/resolv.conf."`
	Except    []string `name:"dns-except" placeholder:"NAME" help:"Forward this name too, such as an API's name that is a load balancer's."`
}

// config returns what to serve on the interfaces. Without --dns, that is nothing.
func (o dnsOptions) config(all []endpoints) (dns.Config, error) {
	c := dns.Config{ResolvConf: "/etc/resolv.conf"}
	upstreams, except := words(o.Upstreams), words(o.Except)
	switch {
	case !o.On && len(upstreams)+len(except) > 0:
		return c, usagef("--dns-upstream and --dns-except need --dns")
	case !o.On:
		return c, nil
	case all[0].link.Name == "":
		return c, usagef("--dns needs --interface, to say which network to answer on")
	}
	for _, at := range all {
		if addr := netip.AddrPortFrom(at.link.Prefix.Addr(), dns.Port); !slices.Contains(c.Listen, addr) {
			c.Listen = append(c.Listen, addr)
		}
		c.Subnets = append(c.Subnets, at.link.Prefix.Masked())
	}
	for _, word := range upstreams {
		server := parseUpstream(word)
		if !server.IsValid() || server.Port() == 0 || server.Addr().IsUnspecified() {
			return c, usagef("--dns-upstream %q is not a server's address; write it as in 192.0.2.53 or 192.0.2.53:5353", word)
		} else if slices.Contains(c.Listen, server) {
			return c, usagef("--dns-upstream %s is this server itself; name another", word)
		}
		c.Upstreams = append(c.Upstreams, server)
	}
	for _, word := range except {
		name, err := site.ParseHost(word)
		if err != nil {
			return c, usagef("--dns-except %q: %v", word, err)
		}
		c.Except = append(c.Except, name)
	}
	return c, nil
}

// parseUpstream returns zero for what is no address, with or without a port.
func parseUpstream(word string) netip.AddrPort {
	server, _ := netip.ParseAddrPort(word)
	if addr, err := netip.ParseAddr(word); err == nil {
		server = netip.AddrPortFrom(addr, dns.Port)
	}
	return netip.AddrPortFrom(server.Addr().Unmap(), server.Port())
}
