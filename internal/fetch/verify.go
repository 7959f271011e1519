package fetch

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
)

// fedoraKeyring is read on each run, because every Fedora release has a key of its
// own and a built-in copy would age. It never comes from the mirror, which could
// then vouch for itself.
const fedoraKeyring = "https://fedoraproject.org/fedora.gpg"

var errHash = errors.New("its SHA-256 is not the one that its release lists")

func whole(file io.ReaderAt) io.Reader {
	return io.NewSectionReader(file, 0, math.MaxInt64)
}

func (a artifact) checkHash(file io.Reader) error {
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return err
	}
	if !strings.EqualFold(hex.EncodeToString(hash.Sum(nil)), a.SHA256) {
		return fmt.Errorf("%w, so the download was thrown away; try again, or use another mirror", errHash)
	}
	return nil
}

// checkExisting reports whether path is taken, and if so whether by a.
func (a artifact) checkExisting(path string) (bool, error) {
	file, err := os.Open(path)
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist), err
	}
	defer file.Close()
	if err = a.checkHash(file); errors.Is(err, errHash) { // the user may have customised it
		err = errors.New("this is not the release's file, so it is left alone; remove it to download that one")
	}
	return true, err
}

func (f *Fetcher) keys(ctx context.Context) (openpgp.EntityList, error) {
	if f.keyring != nil {
		return f.keyring, nil
	}
	var data []byte
	var err error
	if f.KeyringFile != "" {
		data, err = os.ReadFile(f.KeyringFile)
	} else {
		data, err = f.document(ctx, fedoraKeyring)
	}
	if err == nil {
		f.keyring, err = parseKeyring(data)
	}
	if err != nil {
		return nil, fmt.Errorf("there are no keys to check it with (%w); give --keyring a copy of %s", err, fedoraKeyring)
	}
	return f.keyring, nil
}

// parseKeyring reads keys as gpg exports them: binary, or in any number of armoured blocks.
func parseKeyring(data []byte) (openpgp.EntityList, error) {
	const begin = "-----BEGIN PGP"
	blocks := strings.Split(string(data), begin)[1:]
	if len(blocks) == 0 {
		return openpgp.ReadKeyRing(bytes.NewReader(data))
	}
	var all openpgp.EntityList
	for _, block := range blocks {
		keys, err := openpgp.ReadArmoredKeyRing(strings.NewReader(begin + block))
		if err != nil {
			return nil, err
		}
		all = append(all, keys...)
	}
	return all, nil
}

// checkSignature returns who has signed a file.
func checkSignature(keyring openpgp.EntityList, file io.Reader, signature []byte) (string, error) {
	check := openpgp.CheckDetachedSignature
	if bytes.HasPrefix(signature, []byte("-----BEGIN PGP")) {
		check = openpgp.CheckArmoredDetachedSignature
	}
	signer, err := check(keyring, file, bytes.NewReader(signature), nil)
	if errors.Is(err, pgperrors.ErrUnknownIssuer) {
		return "", errors.New("no key in the keyring has signed it, so it is not served; if you trust the signer, as for an old release, give that key with --keyring")
	} else if err != nil {
		return "", fmt.Errorf("its signature is bad (%w), so it is not served; use another mirror", err)
	}
	return fmt.Sprintf("%X", signer.PrimaryKey.Fingerprint), nil
}
