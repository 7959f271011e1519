// Package certs owns the making of the gRPC API's certificates: a CA, and a certificate each
// for the server and for its clients, under the file names that Matchbox's users know.
package certs

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"io/fs"
	"time"
)

// lifetime is how long a new CA lasts. What a CA signs lasts as long as it does.
const lifetime = 10 * 365 * 24 * time.Hour

// ErrNoHost means that the server's certificate is missing, and that nothing says whom it is for.
var ErrNoHost = errors.New("the server's certificate needs the name or address that clients dial")

// A File is a key or a certificate, as PEM.
type File struct {
	Path string
	Mode fs.FileMode
	Data []byte
}

// Missing makes the files that dir lacks, and writes none of them. Each comes after those that
// it depends on, so a folder that got only the first few can be completed later.
func Missing(dir string, hosts []Host, now time.Time) ([]File, error) {
	ca, caErr := load(dir, "ca")
	server, serverErr := load(dir, "server")
	client, clientErr := load(dir, "client")
	if err := errors.Join(caErr, serverErr, clientErr); err != nil {
		return nil, err
	}
	for _, leaf := range []*pair{server, client} {
		if err := leaf.vouchedFor(ca, now); err != nil {
			return nil, err
		}
	}
	if err := server.covers(hosts); err != nil {
		return nil, err
	}

	forServer := endEntity("Rackwake API server", x509.ExtKeyUsageServerAuth)
	for _, host := range hosts {
		host.addTo(forServer)
	}
	var files []File
	for _, wanted := range []struct {
		pair     *pair
		template *x509.Certificate
	}{
		{ca, &x509.Certificate{
			Subject:  pkix.Name{CommonName: "Rackwake API CA"},
			KeyUsage: x509.KeyUsageCertSign, IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
		}},
		{server, forServer},
		{client, endEntity("Rackwake API client", x509.ExtKeyUsageClientAuth)},
	} {
		made, err := wanted.pair.complete(wanted.template, ca, now)
		if err != nil {
			return nil, err
		}
		files = append(files, made...)
	}
	return files, nil
}

// endEntity gives a certificate one use, so that the server's key cannot act as a client's.
func endEntity(name string, use x509.ExtKeyUsage) *x509.Certificate {
	return &x509.Certificate{
		Subject:  pkix.Name{CommonName: name},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{use}, BasicConstraintsValid: true,
	}
}

// vouchedFor checks that a certificate which is there already will work beside the new ones.
func (p *pair) vouchedFor(ca *pair, now time.Time) error {
	switch {
	case p.cert == nil:
		return nil
	case ca.cert == nil:
		return fmt.Errorf("%s is there but %s is not, and a new CA would not vouch for it; bring the CA back, or name an empty folder", p.certPath, ca.certPath)
	case p.cert.CheckSignatureFrom(ca.cert) != nil:
		return fmt.Errorf("%s was not signed by %s; remove it to have a new one made", p.certPath, ca.certPath)
	case now.After(p.cert.NotAfter):
		return fmt.Errorf("%s expired on %s; remove it to have a new one made", p.certPath, p.cert.NotAfter.Format(time.DateOnly))
	}
	return nil
}

// covers checks that the server's certificate is, or can be made, valid for the hosts.
func (p *pair) covers(hosts []Host) error {
	if p.cert == nil {
		if len(hosts) == 0 {
			return ErrNoHost
		}
		return nil
	}
	for _, host := range hosts {
		if p.cert.VerifyHostname(host.String()) != nil {
			return fmt.Errorf("%s is not valid for %s; remove it to have a new one made, and name every host", p.certPath, host)
		}
	}
	return nil
}
