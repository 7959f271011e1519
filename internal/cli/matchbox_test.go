package cli_test

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/rackwake/rackwake/internal/testkit"
)

var matchboxSite = Files{
	"groups/all.json": `{"id": "all", "profile": "p", "metadata": {"a": "b"}}`,
	"profiles/p.json": `{"id": "p", "ignition_id": "i.yaml", "generic_id": "g", "cloud_id": "g", "boot": {"kernel": "/assets/k"}}`,
	"ignition/i.yaml": Motd("{{.a}}"), "generic/g": "a\r\nb \n", "cloud/g": "#!/bin/sh\n", "assets/k": "kernel",
}

// dropIn starts the binary under Matchbox's name.
func (o operator) dropIn(env []string, args ...string) *process {
	o.t.Helper()
	cmd := exec.CommandContext(o.t.Context(), "matchbox", args...)
	cmd.Env = append(os.Environ(), append([]string{"MATCHBOX_DATA_PATH=" + o.dirs.Data, "MATCHBOX_ASSETS_PATH=" + o.dirs.Assets, "MATCHBOX_ADDRESS=127.0.0.1:0"}, env...)...)
	return start(o.t, cmd)
}

func listening(p *process) server {
	p.t.Helper()
	return server{process: p, http: p.says(`msg=serving http=(\S+)`)[1]}
}

func TestDropIn(t *testing.T) {
	o := newOperator(t, matchboxSite)
	s := listening(o.dropIn([]string{"MATCHBOX_LOG_LEVEL=junk"}, "-log-level=debug"))
	Equal(t, "/", s.get("/"), "matchbox\n")
	Contains(t, s.get("/boot.ipxe"), "\nchain ipxe?uuid=${uuid}&mac=${mac:hexhyp}&")
	Equal(t, "/ipxe", s.get("/ipxe"), "#!ipxe\nkernel /assets/k\nboot\n")
	Equal(t, "an asset", s.get("/assets/k"), "kernel")
	Contains(t, s.get("/ignition/installer?mac=52-54-00-00-00-02"), "no machine")

	Write(t, o.dirs, Files{"groups/lab.yaml": Lab})
	s.says("machines=3")
	Contains(t, s.get("/ipxe?mac=52-54-00-00-00-02"), "only `rackwake serve` boots", "--autofree ./ipxe?mac=")
	s.stop()
	_, err := os.Stat(filepath.Join(o.dirs.Data, "state"))
	Equal(t, "it made no state directory", os.IsNotExist(err), true)

	Contains(t, listening(o.dropIn(nil, "--assets-path", "")).get("/assets/k"), "not found")
	Contains(t, o.dropIn(nil, "-data-path", "/nowhere").ends(1), "/nowhere is not a folder")
	Contains(t, o.dropIn(nil, "-web-ssl", "true").ends(2), "-web-ssl=true")
	Contains(t, o.dropIn([]string{"MATCHBOX_WEB_SSL=maybe"}).ends(2), "MATCHBOX_WEB_SSL")
	Contains(t, o.dropIn(nil, "-listen=:1").ends(2), "-listen")
	Contains(t, o.run(0, "matchbox -help"), "-rpc-address", "/etc/matchbox/ca.crt")
	Contains(t, o.run(0, "matchbox --version"), "rackwake ")
}

func TestTLSListeners(t *testing.T) {
	o, dir := newOperator(t, matchboxSite), t.TempDir()
	o.run(0, "certs "+dir+" --host 127.0.0.1")
	rpc := "--rpc-address 127.0.0.1:0 --cert-file " + dir + "/server.crt --key-file " + dir + "/server.key --ca-file " + dir + "/ca.crt"
	dropIn := listening(o.dropIn(nil, strings.Fields(rpc+" -web-ssl -web-cert-file "+dir+"/server.crt -web-key-file "+dir+"/server.key")...))

	client, err := tls.LoadX509KeyPair(dir+"/client.crt", dir+"/client.key")
	OK(t, err)
	ca, err := os.ReadFile(dir + "/ca.crt")
	OK(t, err)
	config := &tls.Config{RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{client}}
	config.RootCAs.AppendCertsFromPEM(ca)
	ask := func(method, url, body string) string {
		request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
		OK(t, err)
		request.Header.Set("Content-Type", "application/grpc")
		reply, err := (&http.Transport{TLSClientConfig: config, ForceAttemptHTTP2: true, DisableKeepAlives: true}).RoundTrip(request)
		OK(t, err)
		defer reply.Body.Close()
		text, err := io.ReadAll(reply.Body)
		OK(t, err)
		return string(text)
	}
	Equal(t, "HTTPS", ask("GET", "https://"+dropIn.http+"/", ""), "matchbox\n")
	for _, s := range []server{dropIn, o.serve(anyPorts + " " + rpc)} {
		const emptyMessage = "\x00\x00\x00\x00\x00"
		Contains(t, ask("POST", "https://"+s.says(`rpc=(\S+)`)[1]+"/rpcpb.Profiles/ProfileList", emptyMessage), "/assets/k")
		s.stop()
	}
}

func TestSignaturesPassGPG(t *testing.T) {
	needs(t, "gpg", "gpgconf")
	home := t.TempDir()
	t.Cleanup(func() {
		OK(t, exec.Command("gpgconf", "--homedir", home, "--kill", "all").Run()) //nolint:noctx // the test's has ended
	})
	gpg := func(want int, line string) {
		t.Helper()
		args := strings.Fields("--homedir " + home + " --batch --pinentry-mode loopback --passphrase open " + line)
		cmd := exec.CommandContext(t.Context(), "gpg", args...)
		cmd.Dir = home
		start(t, cmd).ends(want)
	}
	gpg(0, "--quick-generate-key boot@example.com ed25519 sign")
	gpg(0, "--output ring.gpg --export-secret-keys")
	gpg(0, "--output ring.asc --armor --export-secret-keys")
	gpg(0, "--output public.gpg --export")

	o, unlock := newOperator(t, matchboxSite), []string{"MATCHBOX_PASSPHRASE=open"}
	Contains(t, o.dropIn(nil, "-key-ring-path", home+"/ring.gpg").ends(1), "MATCHBOX_PASSPHRASE")
	Contains(t, o.dropIn(unlock, "-key-ring-path", home+"/public.gpg").ends(1), "cannot read a secret key")
	for extension, ring := range map[string]string{".sig": "ring.gpg", ".asc": "ring.asc"} {
		s := listening(o.dropIn(unlock, "-key-ring-path", home+"/"+ring))
		for route := range strings.FieldsSeq("boot.ipxe boot.ipxe.0 ipxe grub ignition generic cloud metadata") {
			const query = "?mac=52-54-00-00-00-09&a=1&b=2"
			text, signature := s.get("/"+route+query), s.get("/"+route+extension+query)
			Equal(t, "armored", strings.HasPrefix(signature, "-----BEGIN"), extension == ".asc")
			OK(t, os.WriteFile(home+"/signature", []byte(signature), 0o600))
			for status, text := range []string{text, text + " "} {
				OK(t, os.WriteFile(home+"/text", []byte(text), 0o600))
				gpg(status, "--verify signature text")
			}
		}
	}
}
