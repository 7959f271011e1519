package keyring

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// certify makes a key and its certificate, which signs itself if parent is nil.
func certify(template, parent *x509.Certificate, parentKey crypto.PrivateKey) (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	if parent == nil {
		parent, parentKey = template, key
	}
	// A new machine's clock may be anywhere, so certificates are valid at any time.
	template.NotBefore, template.NotAfter = time.Unix(0, 0), time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), parentKey)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}

func newCA() (certPEM, keyPEM string, err error) {
	ca, err := certify(&x509.Certificate{
		Subject:  pkix.Name{CommonName: "Rackwake CA"},
		KeyUsage: x509.KeyUsageCertSign, IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
	}, nil, nil)
	if err != nil {
		return "", "", err
	}
	key, err := x509.MarshalPKCS8PrivateKey(ca.PrivateKey)
	encode := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	return encode("CERTIFICATE", ca.Certificate[0]), encode("PRIVATE KEY", key), err
}

// CA returns the certificate that machines trust, as PEM.
func (k *Keyring) CA() []byte {
	return k.caPEM
}

// Certificate returns a new certificate for a listener with these names or
// addresses. Its key is never stored.
func (k *Keyring) Certificate(hosts ...string) (tls.Certificate, error) {
	template := &x509.Certificate{
		Subject:  pkix.Name{CommonName: "Rackwake"},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return certify(template, k.ca.Leaf, k.ca.PrivateKey)
}
