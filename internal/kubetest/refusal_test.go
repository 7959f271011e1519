package kubetest

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/rackwake/rackwake/internal/testkit"
)

// TestWorkerSaysWhatItLacks has no controller, as when the control plane runs elsewhere.
func TestWorkerSaysWhatItLacks(t *testing.T) {
	c := serve(t, 3*time.Minute, `diskless: true
kubernetes_version: v1.33.0
workers:
  - {name: node2, mac: "52:54:00:00:00:02", domain: node2.example.com}
`)
	m := c.boot(t, "node2", "10.77.0.12")
	setToken := func(flags ...string) {
		cmd := exec.CommandContext(c.ctx, filepath.Join(input(t, "RACKWAKE_TEST_BIN"), "rackwake"),
			append([]string{"token", "set", "mars", "--data-path", c.server.Dirs.Data, "--state-path", c.server.Dirs.State}, flags...)...)
		cmd.Stdin = strings.NewReader("abcdef.0123456789abcdef")
		OK(t, m.host.Run(cmd))
	}
	reports := func(parts ...string) {
		t.Helper()
		m.fails(t, "rackwake-join")
		Contains(t, c.row(t, "node2").Message, parts...)
	}

	setToken()
	reports("--ca-hash")
	setToken("--ca-hash", "sha256:"+strings.Repeat("0", 64))
	reports("kubernetes/v1.33.0/x86_64/kubeadm", "rackwake fetch")

	m.sh(t, `cp /run/programs/kube{adm,ctl} /usr/local/bin; echo '{"JoinConfig": {}}' >/etc/rackwake/kubeadm.json`)
	reports("unknown kind: JoinConfig")
	m.configure(t, "{}")
	reports("api.example.com does not resolve")
}
