package testkit

import (
	"crypto/sha256"
	"fmt"
)

// OSImage is the path of the one placeholder that OSMirror has for all of a release's
// files. Its signature belongs beside it, in OSImage + ".sig".
const OSImage = osBuild + "image"

const osBuild = "prod/streams/stable/builds/44.20260707.3.1/x86_64/"

// OSMirror returns what `rackwake fetch` reads upstream for the release of Header. The stream has a newer one.
func OSMirror() Files {
	const image = "a placeholder"
	entry := fmt.Sprintf(`{"path": "image", "sha256": "%x"}`, sha256.Sum256([]byte(image)))
	return Files{
		"streams/stable.json": `{"architectures": {"x86_64": {"artifacts": {"metal": {"release": "44.20260801.3.0"}}}}}`,
		osBuild + "meta.json": `{"images": {"live-kernel": ` + entry + `, "live-initramfs": ` + entry + `, "live-rootfs": ` + entry + `}}`,
		OSImage:               image,
	}
}
