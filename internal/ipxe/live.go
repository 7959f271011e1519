package ipxe

import (
	"fmt"

	"github.com/rackwake/rackwake/internal/mac"
)

// Live describes one boot of the live system.
type Live struct {
	Server string // the base URL
	MAC    mac.Addr
	Name   string
	OS     string // the release's folder in assets
	ARM64  bool
	Config string // the URL of its Ignition
	Args   []Word
	// Others are the base URLs that are asked if Server fails.
	Others []string
}

// SystemArgs are the kernel's arguments, whichever loader starts it.
func (l Live) SystemArgs() []Word {
	return append([]Word{
		Word("coreos.live.rootfs_url=" + l.Server + "/assets/" + l.OS + "/rootfs.img"),
		"ignition.firstboot", "ignition.platform.id=metal", Word("ignition.config.url=" + l.Config),
	}, l.Args...)
}

// liveFormats has live.ipxe as a format for fmt, by whether it is for ARM64. Running the
// template for each request would cost as much as all that net/http does for it.
var liveFormats = map[bool]string{false: liveFormat(false), true: liveFormat(true)}

func liveFormat(arm64 bool) string {
	return string(run("live.ipxe", liveData{arm64, "%[1]s", "%[2]s", "%[3]s", "%[4]s", "%[5]s", nil}))
}

type liveData struct {
	ARM64                         bool
	Server, Name, OS, Args, Query string
	Others                        []string
}

// AppendScript appends the script that boots l. If the boot fails, it asks again.
func (l Live) AppendScript(out []byte) []byte {
	const usual = 256
	args := make([]byte, 0, usual)
	for _, arg := range l.SystemArgs() {
		args = append(append(args, ' '), arg...)
	}
	if len(l.Others) > 0 { // the request has cost a read of etcd, which is far more
		return append(out, run("live.ipxe", liveData{l.ARM64, l.Server, l.Name, l.OS, string(args), Query(l.MAC), l.Others})...)
	}
	return fmt.Appendf(out, liveFormats[l.ARM64], l.Server, l.Name, l.OS, args, Query(l.MAC))
}
