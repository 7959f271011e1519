package doctor

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"

	"github.com/rackwake/rackwake/internal/web"
)

// checkAddresses finds whether the URLs that machines get lead to this very server.
func (e *Exam) checkAddresses(ctx context.Context, s *segment) {
	check := func(base, flag string, try func() error) bool {
		if e.Private != nil && e.Private.Deaf[base] {
			s.report.Add(Unchecked, "address", "%s was not tried, since its port could not be bound; mend that first", base)
			return false
		}
		local, err := onlyLocal(ctx, base)
		if err == nil {
			err = try()
		}
		switch {
		case err != nil:
			s.report.Add(Problem, "address", "%s does not reach this server: %v; correct --advertise or %s, or leave them out", base, err, flag)
		case local && s.Link.Name == "":
			s.report.Add(Warning, "address", "%s reaches this server, but only from this host; for machines, give --interface or %s", base, flag)
		case local && !s.Link.Prefix.Addr().IsLoopback():
			s.report.Add(Problem, "address", "%s is loopback here, which machines on %s cannot reach; give --advertise %s, or correct the name in /etc/hosts", base, s.Link.Name, s.Link.Prefix.Addr())
		default:
			s.report.Add(OK, "address", "%s reaches this server, from this host", base)
		}
		return err == nil
	}
	s.reached = check(s.BootURL, "--address", func() error { return e.leadsHere(ctx, s.BootURL) })
	check(s.JoinURL, "--join-address", func() error { return handshake(ctx, s.JoinURL, netip.AddrPort{}, e.CA) })
}

func hostOf(base string) string {
	parsed, err := url.Parse(base)
	if err != nil {
		return ""
	}
	return parsed.Hostname()
}

func resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	addrs, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	for i := range addrs {
		addrs[i] = addrs[i].Unmap()
	}
	return addrs, err
}

func onlyLocal(ctx context.Context, base string) (bool, error) {
	addrs, err := resolve(ctx, hostOf(base))
	return !slices.ContainsFunc(addrs, func(a netip.Addr) bool { return !a.IsLoopback() }), err
}

// dial goes to instead, unless that is zero.
func dial(ctx context.Context, address string, instead netip.AddrPort) (net.Conn, error) {
	if instead.IsValid() {
		address = instead.String()
	}
	return (&net.Dialer{Timeout: patience}).DialContext(ctx, "tcp", address)
}

// ask takes no proxy from the environment and follows no redirect, so that a token goes
// nowhere else.
func ask(ctx context.Context, method, target, token string, instead netip.AddrPort) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, target, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set(web.PassHeader, token)
	return (&http.Transport{
		DialContext:       func(ctx context.Context, _, address string) (net.Conn, error) { return dial(ctx, address, instead) },
		DisableKeepAlives: true,
	}).RoundTrip(request)
}

func (e *Exam) leadsHere(ctx context.Context, base string) error {
	ctx, cancel := context.WithTimeout(ctx, 2*patience)
	defer cancel()
	response, err := ask(ctx, http.MethodGet, base+"/healthz", "none", netip.AddrPort{})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.Header.Get(web.ServerHeader) != e.Pass.Server {
		return errors.New("another server answers there")
	}
	return nil
}

// handshake checks a TLS listener as a machine does, against one CA.
func handshake(ctx context.Context, base string, instead netip.AddrPort, ca []byte) error {
	ctx, cancel := context.WithTimeout(ctx, 2*patience)
	defer cancel()
	parsed, err := url.Parse(base)
	if err != nil {
		return err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(ca) {
		return errors.New("the CA is no certificate")
	}
	plain, err := dial(ctx, parsed.Host, instead)
	if err != nil {
		return err
	}
	conn := tls.Client(plain, &tls.Config{RootCAs: roots, ServerName: parsed.Hostname(), MinVersion: tls.VersionTLS12})
	defer conn.Close()
	if err := conn.HandshakeContext(ctx); err != nil {
		return fmt.Errorf("what answers there has no certificate from the site's CA (%w)", err)
	}
	return nil
}
