package ipxe_test

import (
	"strings"
	"testing"

	"github.com/rackwake/rackwake/internal/ipxe"
	"github.com/rackwake/rackwake/internal/mac"
	"github.com/rackwake/rackwake/internal/testkit"
)

// The script passes through fmt, to which a percent sign means something.
func TestLiveScript(t *testing.T) {
	live := ipxe.Live{Server: "http://s", MAC: mac.Addr{0x52, 0x54, 0, 0, 0, 0xab}, Name: "n", OS: "os", ARM64: true, Config: "http://c", Args: []ipxe.Word{"a=%s", "b"}}
	testkit.Equal(t, "the script", string(live.AppendScript(nil)), `#!ipxe
echo Rackwake: booting n
iseq ${buildarch} arm64 || goto again
imgfree
kernel http://s/assets/os/kernel initrd=main coreos.live.rootfs_url=http://s/assets/os/rootfs.img ignition.firstboot ignition.platform.id=metal ignition.config.url=http://c a=%s b || goto again
initrd --name main http://s/assets/os/initramfs.img || goto again
boot ||
:again
echo Rackwake: asking again in 10 seconds.
sleep 10
chain --replace --autofree http://s/ipxe?mac=52-54-00-00-00-ab&arch=${buildarch} ||
goto again
`)
}

func TestScriptsTurnToOtherServers(t *testing.T) {
	const timeout = " --timeout 30000"
	live := ipxe.Live{Server: "http://s", Args: []ipxe.Word{"a=%s"}}
	alone, query := string(live.AppendScript(nil)), ipxe.Query(live.MAC)
	live.Others = []string{"http://t", "http://u"}
	script, hold, chain := string(live.AppendScript(nil)), string(ipxe.Hold("http://s", query, "why", live.Others...)), string(ipxe.Chain("http://s", "http://t"))
	for line := range strings.Lines(script + hold + chain) {
		if strings.Contains(line, "http://") && !strings.HasPrefix(line, "echo") {
			testkit.Contains(t, line, timeout+" http://")
		}
	}

	untimed := strings.NewReplacer(timeout, "").Replace
	others := "chain --replace --autofree http://t/ipxe?" + query + " ||\nchain --replace --autofree http://u/ipxe?" + query + " ||\ngoto again\n"
	testkit.Equal(t, "the script", untimed(script), strings.TrimSuffix(alone, "goto again\n")+others)
	testkit.Contains(t, untimed(hold), "http://s/ipxe?"+query+" ||\n"+others)
	testkit.Contains(t, string(ipxe.Chain("http://s")), "\nsleep 3\ngoto ask\n")
	testkit.Contains(t, untimed(chain), "\nsleep 3\nchain --replace --autofree http://t/boot.ipxe ||\ngoto ask\n")
}
