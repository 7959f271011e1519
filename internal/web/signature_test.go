package web_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/packet"

	"github.com/rackwake/rackwake/internal/keyring"
	. "github.com/rackwake/rackwake/internal/testkit"
)

func TestOnlyWhatStaysTheSameIsSigned(t *testing.T) {
	key, err := openpgp.NewEntity("test", "", "", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA})
	OK(t, err)
	var ring bytes.Buffer
	OK(t, key.SerializePrivate(&ring, nil))
	file := filepath.Join(t.TempDir(), "secring.gpg")
	OK(t, os.WriteFile(file, ring.Bytes(), 0o600))

	files := withGroups(map[string]string{"all": ""})
	files["groups/lab.yaml"] = Lab
	r := NewRig(t, files)
	r.Signer, err = keyring.OpenSigner(file, "")
	OK(t, err)
	for route, query := range map[string]string{"/ipxe": node2, "/ignition": stranger, "/boot.ipxe": ""} {
		text, signature := get(t, r, 200, route+query), get(t, r, 200, route+".sig"+query)
		_, err := openpgp.CheckDetachedSignature(openpgp.EntityList{key}, strings.NewReader(text), strings.NewReader(signature), nil)
		OK(t, err)
	}
	for _, route := range []string{"/ignition.sig", "/ignition.asc"} {
		Contains(t, get(t, r, 404, route+node2), "a new ticket each time")
	}
}
