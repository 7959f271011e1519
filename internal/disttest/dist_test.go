//go:build dist

package disttest

import (
	"debug/buildinfo"
	"debug/elf"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	. "github.com/rackwake/rackwake/internal/testkit"
)

func TestChecksums(t *testing.T) {
	sums := exec.CommandContext(t.Context(), "sha256sum", "--check", "--strict", built(t, "SHA256SUMS"))
	sums.Dir = input(t, "RACKWAKE_TEST_DIST")
	checked := output(t, sums)
	for _, pattern := range []string{
		"*-linux-amd64", "*-linux-arm64", "*-darwin-amd64", "*-darwin-arm64", "*-windows-amd64.exe",
		"*_amd64.deb", "*_arm64.deb", "*.x86_64.rpm", "*.aarch64.rpm",
	} {
		Contains(t, checked, filepath.Base(built(t, pattern))+": OK")
	}
}

func TestBinariesAreForTheirSystems(t *testing.T) {
	for _, target := range []string{"linux-amd64", "linux-arm64", "darwin-amd64", "darwin-arm64", "windows-amd64"} {
		binary := built(t, "rackwake-"+target+"*")
		build, err := buildinfo.ReadFile(binary)
		OK(t, err)
		system, arch, _ := strings.Cut(target, "-")
		for _, want := range []debug.BuildSetting{{Key: "GOOS", Value: system}, {Key: "GOARCH", Value: arch}} {
			Equal(t, target+" has "+want.Key, slices.Contains(build.Settings, want), true)
		}
		if system != "linux" {
			continue
		}
		file, err := elf.Open(binary)
		OK(t, err)
		Equal(t, target+" needs a dynamic linker", slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }), false)
		OK(t, file.Close())

		unpacked := t.TempDir()
		run(t, "dpkg-deb", "--extract", built(t, "*_"+arch+".deb"), unpacked)
		run(t, "cmp", binary, filepath.Join(unpacked, "usr/bin/rackwake"))
	}
}

// TestRPM uses Debian's rpm, on a system that has no shadow-utils by that name.
func TestRPM(t *testing.T) {
	h := bootHost(t)
	for arch, goarch := range map[string]string{"x86_64": "amd64", "aarch64": "arm64"} {
		query := "rpm --query --package /mnt/*." + arch + ".rpm "
		Equal(t, "its architecture", h.sh(query+"--queryformat %{ARCH}"), arch)
		Contains(t, h.sh(query+"--recommends"), "ipxe-bootimgs-x86")
		Contains(t, h.sh(query+"--dump"), h.sh("sha256sum /mnt/rackwake-linux-"+goarch+" | cut -c-64"))
	}
	const rpm = "rpm --nodeps "
	h.installs(rpm + "--install /mnt/*.x86_64.rpm")
	h.serves()
	h.upgrades(rpm + "--reinstall /mnt/*.x86_64.rpm")
	h.removes(rpm + "--erase rackwake")
}
