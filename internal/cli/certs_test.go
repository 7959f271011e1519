package cli_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/rackwake/rackwake/internal/testkit"
)

// openssl runs the real one in dir, and checks its exit status.
func openssl(t *testing.T, dir string, want int, line string) string {
	t.Helper()
	_, err := exec.LookPath("openssl")
	Require(t, err)
	cmd := exec.CommandContext(t.Context(), "openssl", strings.Fields(line)...)
	cmd.Dir = dir
	return start(t, cmd).ends(want)
}

func TestCertsSatisfyOpenSSL(t *testing.T) {
	o, dir := newOperator(t, nil), filepath.Join(t.TempDir(), "new", "tls")
	o.run(0, "certs "+dir+" --host boot.example.com,10.0.0.1 --host fd00::1")
	for _, name := range []string{"ca.key", "server.key", "client.key"} {
		info, err := os.Stat(filepath.Join(dir, name))
		OK(t, err)
		Equal(t, name, info.Mode(), 0o600)
	}
	const verify = "verify -x509_strict -CAfile ca.crt -purpose "
	for _, host := range []string{"hostname boot.example.com", "ip 10.0.0.1", "ip fd00::1"} {
		openssl(t, dir, 0, verify+"sslserver -verify_"+host+" server.crt")
	}
	openssl(t, dir, 0, verify+"sslclient client.crt")
	Contains(t, openssl(t, dir, 2, verify+"sslserver -verify_ip 10.0.0.2 server.crt"), "mismatch")
}

func TestCertsUseACAFromOpenSSL(t *testing.T) {
	for _, makeKey := range []string{"genrsa -out ca.key 2048", "genrsa -traditional -out ca.key 2048", "ecparam -name prime256v1 -genkey -out ca.key"} {
		o, dir := newOperator(t, nil), t.TempDir()
		openssl(t, dir, 0, makeKey)
		openssl(t, dir, 0, "req -new -x509 -key ca.key -subj /CN=theirs -out ca.crt")
		Equal(t, "files written", strings.Count(o.run(0, "certs "+dir+" --host boot"), "wrote "), 4)
		Contains(t, openssl(t, dir, 0, "verify -show_chain -CAfile ca.crt server.crt client.crt"), "theirs")
	}
}

func TestCertsOverwriteNothing(t *testing.T) {
	o, dir := newOperator(t, Files{"assets/README": ""}), t.TempDir()
	contents := func() (all string) {
		entries, err := os.ReadDir(dir)
		OK(t, err)
		for _, entry := range entries {
			data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			OK(t, err)
			all += fmt.Sprintf("%s\n%s", entry.Name(), data)
		}
		return all
	}
	Contains(t, o.run(2, "certs "+dir), "give it with --host")
	Contains(t, o.run(2, "certs "+dir+" --host boot:8081"), "leave out any scheme and port")
	Contains(t, o.run(1, "certs "+o.dirs.Assets+"/a/b/c --host boot"), "would be served to anyone")
	Equal(t, "files after refusals", contents(), "")

	o.run(0, "certs "+dir+" --host boot")
	before := contents()
	Contains(t, o.run(0, "certs "+dir), "Nothing is missing")
	Contains(t, o.run(1, "certs "+dir+" --host other"), "server.crt is not valid for other")
	Equal(t, "files", contents(), before)
}
