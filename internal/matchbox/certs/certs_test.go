package certs_test

import (
	"crypto/tls"
	"crypto/x509"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rackwake/rackwake/internal/matchbox/certs"
	. "github.com/rackwake/rackwake/internal/testkit"
)

var today = time.Date(2026, 8, 1, 12, 0, 0, 0, time.UTC)

// complete writes what dir lacks, and returns the names.
func complete(t *testing.T, dir, host string, now time.Time) (string, error) {
	t.Helper()
	var h certs.Host
	OK(t, h.UnmarshalText([]byte(host)))
	files, err := certs.Missing(dir, []certs.Host{h}, now)
	var names []string
	for _, file := range files {
		OK(t, os.WriteFile(file.Path, file.Data, file.Mode))
		names = append(names, filepath.Base(file.Path))
	}
	return strings.Join(names, " "), err
}

func full(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	_, err := complete(t, dir, "boot.example.com", today)
	OK(t, err)
	return dir
}

func remove(t *testing.T, dir, names string) {
	t.Helper()
	for name := range strings.FieldsSeq(names) {
		OK(t, os.Remove(filepath.Join(dir, name)))
	}
}

func verify(t *testing.T, dir, name string, use x509.ExtKeyUsage) error {
	t.Helper()
	ca, err := os.ReadFile(filepath.Join(dir, "ca.crt"))
	OK(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	pair, err := tls.LoadX509KeyPair(filepath.Join(dir, name+".crt"), filepath.Join(dir, name+".key"))
	OK(t, err)
	_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, CurrentTime: today, KeyUsages: []x509.ExtKeyUsage{use}})
	return err
}

func TestOnlyWhatIsMissingIsMade(t *testing.T) {
	for removed, made := range map[string]string{
		"":                      "",
		"ca.key":                "",
		"server.crt":            "server.crt",
		"client.key client.crt": "client.key client.crt",
		"ca.crt server.key server.crt client.key client.crt":        "ca.crt server.key server.crt client.key client.crt",
		"ca.key ca.crt server.key server.crt client.key client.crt": "ca.key ca.crt server.key server.crt client.key client.crt",
	} {
		t.Run("without "+removed, func(t *testing.T) {
			dir := full(t)
			remove(t, dir, removed)
			got, err := complete(t, dir, "Boot.Example.com.", today)
			OK(t, err)
			Equal(t, "made", got, made)
			OK(t, verify(t, dir, "server", x509.ExtKeyUsageServerAuth))
			OK(t, verify(t, dir, "client", x509.ExtKeyUsageClientAuth))
			Equal(t, "the server's key is a client's too", verify(t, dir, "server", x509.ExtKeyUsageClientAuth) == nil, false)
		})
	}
}

func TestAFolderThatWouldNotWorkIsRefused(t *testing.T) {
	const years = 365 * 24 * time.Hour
	for _, c := range []struct {
		want, removed, foreign, damaged string
		later                           time.Duration
	}{
		{want: "a new CA would not vouch for it", removed: "ca.crt ca.key"},
		{want: "ca.key is missing", removed: "ca.key client.crt"},
		{want: "client.key is not; bring the key back", removed: "client.key"},
		{want: "ca.key is not the key of", foreign: "ca.key"},
		{want: "client.crt was not signed by", foreign: "client.crt client.key"},
		{want: "ca.crt holds no certificate", damaged: "ca.crt"},
		{want: "server.key holds no private key", damaged: "server.key"},
		{want: "server.crt expired on 2036-07-29", later: 11 * years},
		{want: "ca.crt expired on 2036-07-29", removed: "server.crt client.crt", later: 11 * years},
	} {
		t.Run(c.want, func(t *testing.T) {
			dir, other := full(t), full(t)
			remove(t, dir, c.removed)
			for name := range strings.FieldsSeq(c.foreign) {
				OK(t, os.Rename(filepath.Join(other, name), filepath.Join(dir, name)))
			}
			for name := range strings.FieldsSeq(c.damaged) {
				OK(t, os.Truncate(filepath.Join(dir, name), 40))
			}
			made, err := complete(t, dir, "boot.example.com", today.Add(c.later))
			if err == nil || made != "" {
				t.Fatalf("made %q, with the error %v", made, err)
			}
			Contains(t, err.Error(), c.want)
		})
	}
}

func TestHostsAreNamesOrAddresses(t *testing.T) {
	for text, valid := range map[string]bool{
		"localhost": true, "*.example.com": true, "10.0.0.1": true, "fd00::1": true,
		"": false, "0.0.0.0": false, "10.0.0.256": false, "boot:8081": false, "https://boot": false, "a..b": false,
	} {
		Equal(t, text, new(certs.Host).UnmarshalText([]byte(text)) == nil, valid)
	}
}
