package bench

import (
	"bytes"
	"net/netip"
	"testing"

	"github.com/rackwake/rackwake/internal/ipxe"
	"github.com/rackwake/rackwake/internal/mac"
	. "github.com/rackwake/rackwake/internal/testkit"
)

func TestWrongRepliesDoNotCount(t *testing.T) {
	rig := NewRig(t, Files{
		"groups/bench.yaml":         listing{machines: 2}.clusterFile(),
		"groups/snippets/worker.bu": roleSnippet, "groups/snippets/controller.bu": roleSnippet,
	})
	ours, config := checks{tickets: true}, rig.Served(machine(0).name())
	script := ipxe.Live{MAC: mac.Addr(machine(0).mac()), OS: osVersion + "/x86_64", Config: BootURL + ignitionRoute.path(0)}.AppendScript(nil)
	content, addr := newPattern(), machine(0).addr()
	OK(t, ours.reply(ignitionRoute, 0, config))
	OK(t, ours.reply(scriptRoute, 0, script))
	OK(t, content.read(bytes.NewReader(bytes.Repeat(content, 2)), 2*len(content)))
	OK(t, checkPooled([]netip.Addr{addr, addr.Next()}))

	for what, err := range map[string]error{
		"another machine's Ignition": ours.reply(ignitionRoute, 1, config),
		"no ticket":                  ours.reply(ignitionRoute, 0, bytes.ReplaceAll(config, []byte("/etc/rackwake/ticket"), []byte("/etc/other"))),
		"no snippet":                 ours.reply(ignitionRoute, 0, bytes.ReplaceAll(config, []byte("/etc/motd"), []byte("/etc/other"))),
		"another machine's script":   ours.reply(scriptRoute, 1, script),
		"a script that refuses":      ours.reply(scriptRoute, 0, ipxe.Hold(BootURL, machine(0).query(), "broken")),
		"other bytes from bare":      checks{always: map[route][]byte{scriptRoute: script}}.reply(scriptRoute, 0, script[1:]),
		"a short file":               content.read(bytes.NewReader(content[:10]), 11),
		"a block in the wrong place": content.check(blockSize, content[:blockSize]),
		"an address twice":           checkPooled([]netip.Addr{addr, addr.Next(), addr}),
		"an address off the pool":    checkPooled([]netip.Addr{netip.MustParseAddr(serverIP)}),
	} {
		if err == nil {
			t.Errorf("%s counted", what)
		}
	}
}
