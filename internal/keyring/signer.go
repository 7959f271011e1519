package keyring

import (
	"bytes"
	"errors"
	"fmt"
	"os"

	"github.com/ProtonMail/go-crypto/openpgp"
)

// A Signer makes detached OpenPGP signatures with an operator's key.
type Signer struct {
	entity *openpgp.Entity
}

// OpenSigner takes the first key of a key ring, which may be armored.
func OpenSigner(path, passphrase string) (*Signer, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	read := openpgp.ReadKeyRing
	if bytes.Contains(data, []byte("-----BEGIN PGP")) {
		read = openpgp.ReadArmoredKeyRing
	}
	ring, err := read(bytes.NewReader(data))
	if err == nil && (len(ring) == 0 || ring[0].PrivateKey == nil) {
		err = errors.New("it has none")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read a secret key in %s (%w); write one with `gpg --export-secret-keys`", path, err)
	}
	if err := ring[0].DecryptPrivateKeys([]byte(passphrase)); err != nil {
		return nil, fmt.Errorf("cannot unlock the key in %s; put its passphrase in MATCHBOX_PASSPHRASE", path)
	}
	s := &Signer{ring[0]}
	if _, err := s.Sign(nil, false); err != nil {
		return nil, fmt.Errorf("the key in %s cannot sign (%w); see whether it has expired", path, err)
	}
	return s, nil
}

// Sign returns the signature of exactly these bytes.
func (s *Signer) Sign(message []byte, armored bool) ([]byte, error) {
	sign := openpgp.DetachSign
	if armored {
		sign = openpgp.ArmoredDetachSign
	}
	var signature bytes.Buffer
	err := sign(&signature, s.entity, bytes.NewReader(message), nil)
	return signature.Bytes(), err
}
