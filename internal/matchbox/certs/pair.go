package certs

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// clockSkew is how far a client's clock may be behind ours.
const clockSkew = 24 * time.Hour

// A pair is NAME.crt and NAME.key. What is missing is nil.
type pair struct {
	certPath, keyPath string
	cert              *x509.Certificate
	key               crypto.Signer
}

func load(dir, name string) (p *pair, err error) {
	p = &pair{certPath: filepath.Join(dir, name+".crt"), keyPath: filepath.Join(dir, name+".key")}
	if p.cert, err = readPEM(p.certPath, "CERTIFICATE", x509.ParseCertificate); err != nil {
		return nil, err
	}
	if p.key, err = readPEM(p.keyPath, "PRIVATE KEY", parseKey); err != nil {
		return nil, err
	}
	if p.cert != nil && p.key != nil {
		public, ok := p.key.Public().(interface{ Equal(crypto.PublicKey) bool })
		if !ok || !public.Equal(p.cert.PublicKey) {
			return nil, fmt.Errorf("%s is not the key of %s; bring the right one back, or remove both", p.keyPath, p.certPath)
		}
	}
	return p, nil
}

// readPEM parses the first block of a kind, and returns the zero value if there is no file.
func readPEM[T any](path, kind string, parse func([]byte) (T, error)) (none T, err error) {
	rest, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return none, nil
	} else if err != nil {
		return none, err
	}
	for {
		var block *pem.Block
		if block, rest = pem.Decode(rest); block == nil {
			return none, fmt.Errorf("%s holds no %s in PEM; mend it or remove it", path, strings.ToLower(kind))
		}
		if strings.HasSuffix(block.Type, kind) {
			parsed, err := parse(block.Bytes)
			if err != nil {
				return none, fmt.Errorf("%s: %w; mend it or remove it", path, err)
			}
			return parsed, nil
		}
	}
}

// parseKey reads each of the three forms that openssl has written by default.
func parseKey(der []byte) (crypto.Signer, error) {
	if key, err := x509.ParsePKCS1PrivateKey(der); err == nil {
		return key, nil
	}
	if key, err := x509.ParseECPrivateKey(der); err == nil {
		return key, nil
	}
	key, err := x509.ParsePKCS8PrivateKey(der)
	if signer, ok := key.(crypto.Signer); ok && err == nil {
		return signer, nil
	}
	return nil, errors.New("the key is encrypted, damaged or not one that signs")
}

// complete makes what p lacks. If p is the CA, it signs itself.
func (p *pair) complete(template *x509.Certificate, ca *pair, now time.Time) ([]File, error) {
	if p.cert != nil {
		// A CA's key is best kept elsewhere while there is nothing to sign.
		if p.key == nil && p != ca {
			return nil, fmt.Errorf("%s is there but %s is not; bring the key back, or remove the certificate to have both made", p.certPath, p.keyPath)
		}
		return nil, nil
	}
	var files []File
	if p.key == nil {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		if err != nil {
			return nil, err
		}
		der, err := x509.MarshalPKCS8PrivateKey(key)
		if err != nil {
			return nil, err
		}
		p.key = key
		files = append(files, File{p.keyPath, 0o600, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})})
	}

	parent := template
	template.NotBefore, template.NotAfter = now.Add(-clockSkew), now.Add(lifetime)
	if p != ca {
		if err := ca.canSign(now); err != nil {
			return nil, fmt.Errorf("cannot make %s: %w", p.certPath, err)
		}
		parent, template.NotAfter = ca.cert, ca.cert.NotAfter
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, p.key.Public(), ca.key)
	if err != nil {
		return nil, fmt.Errorf("cannot make %s: %w", p.certPath, err)
	}
	p.cert, err = x509.ParseCertificate(der)
	return append(files, File{p.certPath, 0o644, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})}), err
}

func (p *pair) canSign(now time.Time) error {
	switch {
	case p.key == nil:
		return fmt.Errorf("%s is missing; bring it back, or name an empty folder for a new CA", p.keyPath)
	case p.cert.BasicConstraintsValid && !p.cert.IsCA:
		return fmt.Errorf("%s is not a CA's certificate; name an empty folder for a new CA", p.certPath)
	case now.After(p.cert.NotAfter):
		return fmt.Errorf("%s expired on %s; name an empty folder for a new CA", p.certPath, p.cert.NotAfter.Format(time.DateOnly))
	}
	return nil
}
