package cli_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/rackwake/rackwake/internal/testkit"
)

// The keyring and the signature come from the real gpg, in RSA as Fedora's are.
func TestFetchMendsTheCheck(t *testing.T) {
	needs(t, "gpg", "gpgconf")
	const folder, image = "prod/streams/stable/builds/44.20260707.3.1/x86_64/", "an image"
	entry := fmt.Sprintf(`{"path": "image", "sha256": "%x"}`, sha256.Sum256([]byte(image)))
	upstream := Site(t, Files{
		"streams/stable.json": `{"architectures": {"x86_64": {"artifacts": {"metal": {"release": "44.20260801.3.0"}}}}}`,
		folder + "meta.json":  `{"images": {"live-kernel": ` + entry + `, "live-initramfs": ` + entry + `, "live-rootfs": ` + entry + `}}`,
		folder + "image":      image,
	}).Data
	home := t.TempDir()
	for _, line := range []string{
		"gpg --batch --passphrase= --quick-generate-key test rsa2048 sign never",
		"gpg --batch --detach-sign " + folder + "image",
		"gpg --batch --output keys.gpg --export",
		"gpgconf --kill gpg-agent",
	} {
		words := strings.Fields(line)
		cmd := exec.CommandContext(t.Context(), words[0], append([]string{"--homedir", home}, words[1:]...)...)
		cmd.Dir = upstream
		start(t, cmd).ends(0)
	}
	mirror := httptest.NewServer(http.FileServer(http.Dir(upstream)))
	defer mirror.Close()

	o := newOperator(t, Files{"groups/lab.yaml": Lab})
	Contains(t, o.run(0, "check"), "rootfs.img is missing; run `rackwake fetch`")
	fetch := "fetch --keyring " + filepath.Join(upstream, "keys.gpg") + " --mirror " + mirror.URL
	Contains(t, o.run(1, fetch+"/elsewhere"), "/elsewhere/streams/stable.json is missing")
	Contains(t, o.run(0, fetch), "rootfs.img: downloaded; signed by ", "groups/lab.yaml:2: the stable stream has a newer release for x86_64, 44.20260801.3.0")
	Contains(t, o.run(0, fetch), "rootfs.img: already there")
	Equal(t, "check still asks for it", strings.Contains(o.run(0, "check"), "rackwake fetch"), false)
}
