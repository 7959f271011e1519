package kubetest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rackwake/rackwake/internal/lab"
	. "github.com/rackwake/rackwake/internal/testkit"
)

// TestCluster is `make e2e-cluster`: both machines are netbooted guests, and the
// controller runs kubeadm init itself.
func TestCluster(t *testing.T) {
	flannel := os.Getenv("RACKWAKE_TEST_FLANNEL")
	if flannel == "" {
		t.Skip("this takes too long for CI: run `make e2e-cluster`")
	}
	c := serve(t, 30*time.Minute, twoMachines+`controller_snippets: [snippets/mirror.bu, snippets/emulated.bu]
worker_snippets: [snippets/mirror.bu]
`)
	c.serveImages(t, flannel)
	began := time.Now()
	c.netboot(t, "node1", lab.VMConfig{CPUs: 2, MemoryMiB: 4096})
	c.netboot(t, "node2", lab.VMConfig{MemoryMiB: 3072})
	for _, name := range []string{"node1", "node2"} {
		c.awaitReady(t, name)
		t.Logf("%s is ready after %s", name, time.Since(began).Round(time.Second))
	}

	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	OK(t, os.WriteFile(kubeconfig, []byte(c.rackwake(t, "kubeconfig", "--by-address")), 0o600))
	desk := c.host(t, "10.77.0.10")
	kubectl := func(line string) (string, error) {
		cmd := exec.CommandContext(c.ctx, filepath.Join(c.kubernetes, "kubectl"), append([]string{
			"--kubeconfig", kubeconfig, "--cache-dir", filepath.Dir(kubeconfig),
		}, strings.Fields(line)...)...)
		var output Buffer
		cmd.Stdout, cmd.Stderr = &output, &output
		err := desk.Run(cmd)
		return output.String(), err
	}
	must := func(line string) string {
		t.Helper()
		output, err := kubectl(line)
		if err != nil {
			t.Fatalf("kubectl %s: %v\n%s", line, err, output)
		}
		return output
	}

	must("wait node --all --for condition=Ready")
	checkGuestNode(t, must("get node node2.example.com -o json"), c.row(t, "node2").IP)
	must("apply -f testdata/traffic.yaml")
	output, err := kubectl("wait pod client --for jsonpath={.status.phase}=Succeeded --timeout 5m")
	t.Log("\n" + must("get pods -A -o wide"))
	if err != nil {
		t.Fatal(output, must("get events -A"), must("logs -n kube-flannel -l app=flannel"))
	}
	Contains(t, must("logs client"), "hello from server")
	t.Logf("a pod reached another Node's through a Service after %s", time.Since(began).Round(time.Second))
}
