package pxe

import (
	"testing"

	"github.com/rackwake/rackwake/internal/fleet"
	. "github.com/rackwake/rackwake/internal/testkit"
)

func TestGRUBByTFTPBootsNoGroup(t *testing.T) {
	r := NewRig(t, Files{"groups/lab.yaml": Lab, "groups/all.json": `{"profile": "p"}`, "profiles/p.json": `{"id": "p", "boot": {"kernel": "/k"}}`})
	config := func(nic string) string {
		return string(files{fleet: r.Fleet}.machineConfig(nic, "x86_64", fleet.Peer{}))
	}
	Contains(t, config("52:54:00:00:00:99"), "cannot start this machine: groups/all.json matches it")
	Contains(t, config("52:54:00:00:00:01"), "if linux /assets/fedora-coreos/")
}
