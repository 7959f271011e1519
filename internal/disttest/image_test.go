//go:build dist

package disttest

import (
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	. "github.com/rackwake/rackwake/internal/testkit"
)

// TestImage builds and runs the Dockerfile's final stage. Its first stage needs a base
// image, so the script that ends that stage runs on the throwaway host.
func TestImage(t *testing.T) {
	h, files, store := bootHost(t), t.TempDir(), t.TempDir()
	run(t, "cp", repository+"/packaging/image-root", h.path("/root"))
	h.sh("/root/image-root /mnt/rackwake-linux-amd64 /image")
	run(t, "cp", "--archive", h.path("/image"), files)

	buildah := func(args ...string) *exec.Cmd {
		cmd := exec.Command("buildah", slices.Concat([]string{"--storage-driver", "vfs", "--root", store + "/root", "--runroot", store + "/run"}, args)...)
		cmd.Env = append(os.Environ(), "BUILDAH_ISOLATION=chroot")
		return cmd
	}
	output(t, buildah("bud", "--pull-never", "--build-context", "files="+files, "--tag", "rackwake", repository))
	Equal(t, "how it starts", output(t, buildah("inspect", "--format", "{{with .OCIv1.Config}}{{.User}} {{.Entrypoint}} {{.Cmd}}{{end}}", "rackwake")),
		"65532:65532 [/usr/bin/rackwake] [serve]")
	container := output(t, buildah("from", "--pull-never", "rackwake"))
	root := output(t, buildah("mount", container))
	t.Log("size:", run(t, "du", "--summarize", "--human-readable", root))
	Contains(t, run(t, "getcap", root+"/usr/bin/rackwake"), "cap_net_bind_service=ep")
	Equal(t, "owners and modes", run(t, "stat", "--format", "%u %a", root+"/site", root+"/tmp"), "65532 755\n0 1777")
	Contains(t, run(t, "head", "-n1", root+"/etc/ssl/certs/ca-certificates.crt"), "BEGIN CERTIFICATE")

	volume := t.TempDir()
	OK(t, os.Chown(volume, 65532, 65532))
	rackwake := func(args ...string) *exec.Cmd {
		return buildah(slices.Concat([]string{"run", "--network", "host", "--volume", volume + ":/site", container, "rackwake"}, args)...)
	}
	output(t, rackwake("init"))
	Contains(t, output(t, rackwake("check")), "ok: 1 cluster, 3 machines")

	const address = "10.77.0.11"
	place, err := h.lab.AddHost(t.Context(), address)
	OK(t, err)
	// A PID namespace ends the server together with buildah.
	serve := rackwake("serve", "--interface", "eth0", "--dhcp", "server")
	wrapped := exec.Command("unshare", append([]string{"--pid", "--mount-proc", "--kill-child"}, serve.Args...)...)
	wrapped.Env = serve.Env
	kill, err := place.Spawn("image", wrapped)
	OK(t, err)
	defer kill()

	client := http.Client{Transport: &http.Transport{DialContext: h.lab.DialContext, DisableKeepAlives: true}}
	var loader []byte
	OK(t, h.lab.Until(t.Context(), "the image to serve", func() (bool, error) {
		response, err := client.Get("http://" + address + ":8080/loaders/snponly.efi")
		if errors.Is(err, syscall.ECONNREFUSED) {
			return false, nil
		} else if err != nil {
			return false, err
		}
		defer response.Body.Close()
		loader, err = io.ReadAll(response.Body)
		return true, err
	}))
	want, err := os.ReadFile(root + "/usr/lib/ipxe/snponly.efi")
	OK(t, err)
	Equal(t, "it serves its own loader", slices.Equal(loader, want), true)
	Equal(t, "the ledger's owner", run(t, "stat", "--format", "%u", filepath.Join(volume, "state/ledger.db")), "65532")
}
