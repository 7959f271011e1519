package cli_test

import (
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rackwake/rackwake/internal/keyring"
	. "github.com/rackwake/rackwake/internal/testkit"
)

// elsewhere returns an operator who has only the server's token and CA, in the
// files token and ca.pem, and the flags that use that token at a URL.
func (o operator) elsewhere(url string) (operator, string) {
	o.t.Helper()
	far := newOperator(o.t, Files{"token": o.run(0, "dashboard --token"), "ca.pem": o.run(0, "dashboard --ca")})
	return far, " --admin-url " + url + " --admin-token-file " + filepath.Join(far.dirs.Data, "token")
}

func (s server) adminURL() string {
	s.t.Helper()
	return s.says(`"admin listener" url=(\S+)`)[1]
}

func TestAdminListenerOnLoopback(t *testing.T) {
	t.Parallel()
	o := newOperator(t, Files{"groups/lab.yaml": Lab})
	s := o.serve(anyPorts)
	Contains(t, o.run(1, "dashboard"), "no admin listener")
	s.stop()
	Contains(t, o.run(2, "serve "+anyPorts+" --admin-name boot.example.com"), "need --admin-address")
	Contains(t, o.run(2, "serve "+anyPorts+" --admin-address 8090"), "not a host and a port")

	s = o.serve(anyPorts + " --admin-address 127.0.0.1:0")
	url, token := s.adminURL(), strings.TrimSpace(o.run(0, "dashboard --token"))
	Contains(t, url, "http://127.0.0.1:")
	Equal(t, "link", o.run(0, "dashboard"), url+"/#token="+token+"\n")
	far, flags := o.elsewhere(url)
	Contains(t, far.run(0, "status"+flags), "node3")
	Contains(t, far.run(1, "forget node2"+flags), "for the server at "+url+"? ")
	Contains(t, far.run(0, "reprovision node2 --yes"+flags), "node2: armed")
	Contains(t, far.run(1, "status nod2"+flags), "did you mean node2")
	Contains(t, far.run(2, "dashboard"+flags), "on the server")
	Contains(t, far.run(2, "doctor"+flags), "on the server")
	Contains(t, far.run(2, "restore"+flags), "on the server")
	Contains(t, far.run(1, "render node2"+flags), "render works on this host's files")

	for _, path := range []string{"/", "/v1/status", "/app.js", "/state/admin-token", "/assets/../state/admin-token"} {
		if body := s.get(path); strings.Contains(body, token) || strings.Contains(body, "node1") || strings.Contains(body, "import ") || strings.Contains(body, "<dialog") {
			t.Errorf("the boot listener serves %s: %s", path, body)
		}
	}
	Contains(t, far.run(1, "status"+strings.Replace(flags, url, "http://"+s.http, 1)), "answered 404")
	Contains(t, far.run(1, "status --admin-ca-file "+filepath.Join(far.dirs.Data, "ca.pem")+strings.Replace(flags, url, "https://"+s.join, 1)), "answered 404")

	o.run(0, "dashboard --rotate")
	Contains(t, far.run(1, "status"+flags), "missing or wrong")
	s.stop()
	Equal(t, "the log holds the token", strings.Contains(s.output(), token), false)
	// The ledger on this host is no stand-in for a server that does not answer.
	Contains(t, o.run(1, "backup"+flags), "no server answers at "+url)
}

func TestAdminListenerOffLoopbackHasTLS(t *testing.T) {
	t.Parallel()
	if !InNamespace(t, "52:54:00:00:00:01") {
		return
	}
	o := newOperator(t, Files{"groups/lab.yaml": Lab})
	for _, address := range []string{"10.77.0.1:8090", ":8090"} {
		s := o.serve(anyPorts + " --admin-address " + address)
		Equal(t, "URL", s.adminURL(), "https://10.77.0.1:8090")
		far, flags := o.elsewhere(s.adminURL())
		Contains(t, far.run(0, "status --admin-ca-file "+filepath.Join(far.dirs.Data, "ca.pem")+flags), "node3")
		Contains(t, far.run(1, "status"+flags), "name its CA with --admin-ca-file")
		Contains(t, far.run(1, "status"+strings.Replace(flags, "https", "http", 1)), "in the clear")
		s.stop()
	}
}

func TestAdminListenerWithOwnCertificate(t *testing.T) {
	t.Parallel()
	issuer, err := keyring.Create(filepath.Join(t.TempDir(), "keys.json"))
	OK(t, err)
	pair, err := issuer.Certificate("localhost")
	OK(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	OK(t, err)
	encode := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	o := newOperator(t, Files{
		"groups/lab.yaml": Lab, "issuer.pem": string(issuer.CA()),
		"cert.pem": encode("CERTIFICATE", pair.Certificate[0]), "assets/key.pem": encode("PRIVATE KEY", key),
	})
	in := func(name string) string { return filepath.Join(o.dirs.Data, name) }
	serve := anyPorts + " --admin-address 127.0.0.1:0 --admin-cert-file " + in("cert.pem")
	Contains(t, o.run(2, "serve "+serve), "together")
	Contains(t, o.run(1, "serve "+serve+" --admin-key-file "+in("assets/key.pem")), "would serve it to anyone")
	OK(t, os.Rename(in("assets/key.pem"), in("key.pem")))

	s := o.serve(serve + " --admin-key-file " + in("key.pem"))
	Contains(t, s.adminURL(), "https://localhost:")
	far, flags := o.elsewhere(s.adminURL())
	flags += " --admin-ca-file " + in("issuer.pem")
	Contains(t, far.run(0, "status"+flags), "node3")
	Contains(t, far.run(1, "status"+strings.Replace(flags, "localhost", "127.0.0.1", 1)), "--admin-name")
	s.stop()
}
