package disttest

import (
	"debug/buildinfo"
	"os/exec"
	"strings"
	"testing"

	. "github.com/rackwake/rackwake/internal/testkit"
)

const (
	siteDir  = "/var/lib/rackwake/site"
	stateDir = "/var/lib/rackwake/state"
	settings = "/etc/rackwake/rackwake.env"

	installDeb = "dpkg --install /mnt/*_amd64.deb"
	// serveAll has the service bind each of its privileged ports.
	serveAll = "printf 'RACKWAKE_INTERFACE=eth0\nRACKWAKE_DHCP=server\nRACKWAKE_DNS=true\n' >>" + settings
)

func TestDeb(t *testing.T) {
	Contains(t, run(t, "dpkg-deb", "--field", built(t, "*_amd64.deb"), "Recommends"), "ipxe")
	h := bootHost(t)
	h.installs(installDeb)
	h.serves()
	h.restores()
	h.upgrades(installDeb)
	h.removes("dpkg --purge rackwake")
}

func (h host) installs(command string) {
	t := h.t
	h.sh(command)
	Equal(t, "the unit after an install", h.unit("ActiveState")+" "+h.unit("UnitFileState"), "inactive disabled")
	// An unknown key is only a warning, so it has to say nothing at all.
	Equal(t, "systemd-analyze verify", h.sh("systemd-analyze verify rackwake.service"), "")
	build, err := buildinfo.ReadFile(h.path("/usr/bin/rackwake"))
	OK(t, err)
	Equal(t, "--version", h.sh("RACKWAKE_VERSION=9 rackwake --version"), "rackwake "+build.Main.Version)

	h.sh("umask 077; rackwake init " + siteDir)
	h.sh("umask 077; cd " + siteDir + "; rm network.yaml; rackwake init")
	Equal(t, "files that the service cannot read", h.sh("find "+siteDir+" ! -perm -o=r"), "")
	Contains(t, h.sh("rackwake check"), "using the service's, "+siteDir, "3 machines")
	Contains(t, h.sh("rackwake __complete 'rackwake status '"), "node1")
	for shell, file := range map[string]string{"bash": "bash-completion/*/rackwake", "zsh": "zsh/*/_rackwake", "fish": "fish/*/rackwake.fish"} {
		h.sh("rackwake completion " + shell + " | cmp - /usr/share/" + file)
	}
	Contains(t, h.sh("mkdir -p /root/other; cd /root/other; rackwake init; rackwake check"), "wrote groups/mercury.yaml")
}

func (h host) serves() {
	t := h.t
	h.sh(serveAll)
	// The gRPC listener is the last to be set up, after the site is loaded.
	h.sh("echo RACKWAKE_RPC_ADDRESS=127.0.0.1:8081 >>" + settings)
	h.refuses("systemctl start rackwake")
	h.sh("systemctl stop rackwake; sed -i /RPC_ADDRESS/d " + settings)

	// No waiting in between: the start returns when the server is ready.
	Contains(t, h.sh("systemctl enable --now rackwake; rackwake status"), "node1", "armed")
	Contains(t, h.sh("cat /proc/net/udp"), ":0035 ", ":0043 ", ":0045 ")
	process := "/proc/" + h.unit("MainPID")
	Equal(t, "its user", h.sh("stat --format %U "+process), "rackwake")
	const netBindService = "0000000000000400"
	Contains(t, h.sh("cat "+process+"/status"), "CapEff:\t"+netBindService, "CapBnd:\t"+netBindService, "NoNewPrivs:\t1")
	h.sh("nsenter --mount --target " + h.unit("MainPID") + " cat /proc/net/arp /usr/lib/ipxe/undionly.kpxe >/dev/null")
	Contains(t, h.refuses("touch "+process+"/root"+siteDir+"/file"), "Read-only")

	Contains(t, h.sh("cd "+siteDir+"; rackwake status"), "node1")
	Contains(t, h.refuses("cd /root/other; rackwake status"), "no server is running")
	Contains(t, h.refuses("cp /usr/bin/rackwake /root/own-build; /root/own-build status"), "no server is running")
}

func (h host) restores() {
	t := h.t
	h.sh("rackwake backup /root/backup.tar.gz; systemctl stop rackwake")
	Contains(t, h.refuses("cd "+siteDir+"; timeout 60 rackwake serve"), "belongs to the service")
	Contains(t, h.sh("rackwake doctor --interface eth0 --wait 1ms || true"), "node1")
	Contains(t, h.sh("rackwake restore --yes /root/backup.tar.gz"), "Restored")
	Equal(t, "files that are not the service's", h.sh("find "+stateDir+" ! -user rackwake"), "")
	Contains(t, h.sh("systemctl start rackwake; rackwake events"), "from a backup")
}

func (h host) upgrades(command string) {
	t := h.t
	before, edited := h.unit("InvocationID"), h.sh("cat "+settings)
	h.sh(command)
	Equal(t, "the unit after an upgrade", h.unit("ActiveState")+" "+h.unit("UnitFileState"), "active enabled")
	Equal(t, "restarted", h.unit("InvocationID") != before, true)
	Equal(t, "the settings", h.sh("cat "+settings), edited)

	h.sh("systemctl stop rackwake; " + command)
	Equal(t, "a stopped unit after an upgrade", h.unit("ActiveState"), "inactive")
}

func (h host) removes(command string) {
	h.sh("systemctl start rackwake; " + command)
	Equal(h.t, "the unit after a removal", h.unit("ActiveState")+" "+h.unit("LoadState"), "inactive not-found")
	Equal(h.t, "links to the unit", h.sh("find /etc/systemd -name 'rackwake*'"), "")
	h.sh("ls " + stateDir + "/{ledger.db,keys.json} " + siteDir + "/groups/mercury.yaml")
}

func TestPackageVersionsSortAsGoDoes(t *testing.T) {
	_, err := exec.LookPath("dpkg")
	Require(t, err)
	var versions []string
	for _, module := range []string{
		"(devel)", "v0.0.0-20260101000000-ffffffffffff", "v0.0.0-20260102000000-000000000000+dirty", "v1.0.0-rc.1",
		"v1.0.0-rc.1.0.20260103000000-abcdefabcdef", "v1.0.0", "v1.0.1-0.20260104000000-abcdefabcdef", "v1.0.1",
	} {
		version := run(t, repository+"/scripts/package-version", module)
		if strings.Contains(version, "-") {
			t.Errorf("rpm refuses the hyphen in %s", version)
		}
		run(t, "dpkg", "--validate-version", version)
		for _, older := range versions {
			run(t, "dpkg", "--compare-versions", older, "lt", version)
		}
		versions = append(versions, version)
	}
}
