package doctor

import (
	"strings"
	"testing"

	"github.com/rackwake/rackwake/internal/ipxe"
	"github.com/rackwake/rackwake/internal/testkit"
)

func TestScriptsOfSeveralServersAreRead(t *testing.T) {
	testkit.Contains(t, find(chainsTo, string(ipxe.Chain("http://s", "http://t"))), "http://s/ipxe?")
	var files []string
	script := ipxe.Live{Server: "http://s", OS: "os", Others: []string{"http://t"}}.AppendScript(nil)
	for _, match := range loads.FindAllStringSubmatch(string(script), -1) {
		files = append(files, match[1])
	}
	testkit.Equal(t, "its files", strings.Join(files, " "), "http://s/assets/os/kernel http://s/assets/os/initramfs.img")
}
