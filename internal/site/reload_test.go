package site_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rackwake/rackwake/internal/site"
	. "github.com/rackwake/rackwake/internal/testkit"
)

// other is a second cluster, whose one machine has the given last byte of its MAC.
func other(last string) string {
	return Header + "controllers:\n  - {name: solo, mac: 52-54-00-00-00-" + last + ", domain: solo}\n"
}

func reload(t *testing.T, l *site.Loader, dirs site.Dirs, files Files) *site.Snapshot {
	t.Helper()
	Write(t, dirs, files)
	if !l.Changed() {
		t.Fatal("the edit was not noticed")
	}
	return l.Load()
}

func TestLastGoodVersion(t *testing.T) {
	dirs := Site(t, Files{
		"groups/lab.yaml": Lab + "worker_snippets: [s/a.bu]\n", "groups/other.yaml": other("09"),
		"groups/s/a.bu": Butane + "storage:\n  trees: [{local: tree, path: /etc}]\n", "groups/s/tree/motd": "one",
		"network.yaml": "subnets: [{cidr: 10.0.0.0/24}]",
	})
	OK(t, os.Symlink("motd", filepath.Join(dirs.Data, "groups/s/tree/link")))
	l := site.NewLoader(dirs)
	l.Load()
	Equal(t, "changed with no edit", l.Changed(), false)
	good := reload(t, l, dirs, Files{"groups/s/tree/motd": "two"})
	Equal(t, "a local file's edit", fileOf(t, good, "node2", "/etc/motd"), "two")

	broken := reload(t, l, dirs, Files{"groups/s/a.bu": "variant: [", "network.yaml": "subnets: 5", "groups/other.yaml": other("0a")})
	for name, s := range map[string]*site.Snapshot{"running": broken, "restarted": site.NewLoader(dirs).Load()} {
		Equal(t, name+" config", string(s.ByName("node2").Ignition()), string(good.ByName("node2").Ignition()))
		Equal(t, name+" subnets", len(s.Subnets), 1)
		Equal(t, name+" other cluster", s.ByName("solo").MACs[0].String(), "52:54:00:00:00:0a")
		fault, _ := s.Stale(s.ByName("node2").Cluster)
		Contains(t, fault.String(), "groups/s/a.bu:1: ")
	}

	s := reload(t, l, dirs, Files{"groups/s/a.bu": Motd("three"), "network.yaml": ""})
	Equal(t, "mended", fileOf(t, s, "node2", "/etc/motd"), "three")
	Equal(t, "errors", len(s.Problems.Errors()), 0)

	// A file that was removed is not brought back by a broken one of its name.
	OK(t, os.Remove(filepath.Join(dirs.Data, "groups/lab.yaml")))
	reload(t, l, dirs, nil)
	Equal(t, "machines", len(reload(t, l, dirs, Files{"groups/lab.yaml": "["}).Machines), 1)
}

func TestBrokenFromTheStart(t *testing.T) {
	s := site.NewLoader(Site(t, Files{"groups/lab.yaml": Lab + "kernel_arg: quiet\n", "groups/other.yaml": other("09")})).Load()
	Contains(t, s.ByName("node1").Broken.String(), "groups/lab.yaml:9: unknown key")
	Equal(t, "the other cluster", fileOf(t, s, "solo", "/etc/hostname"), "solo\n")

	s = site.NewLoader(Site(t, Files{"groups/lab.yaml": Lab + "snippets: {node2: [gone.bu]}\n"})).Load()
	Contains(t, s.ByName("node2").Broken.String(), "gone.bu does not exist")
	Equal(t, "its neighbour", fileOf(t, s, "node3", "/etc/hostname"), "node3.example.com\n")
}

func TestAnEditTakesNothingFromAnotherFile(t *testing.T) {
	dirs := Site(t, Files{"groups/lab.yaml": Lab})
	l := site.NewLoader(dirs)
	l.Load()
	thief := reload(t, l, dirs, Files{"groups/a.yaml": other("03")})
	for _, s := range []*site.Snapshot{thief, site.NewLoader(dirs).Load()} {
		Equal(t, "the MAC's holder", fileOf(t, s, "52:54:00:00:00:03", "/etc/hostname"), "node3.example.com\n")
		Contains(t, fmt.Sprint(s.Problems.Errors()), "groups/a.yaml:5: solo has the same MAC as node3 (groups/lab.yaml:8)")
		Equal(t, "errors", len(s.Problems.Errors()), 1)
	}

	s := reload(t, l, dirs, Files{"groups/lab.yaml": Lab[:strings.LastIndex(Lab, "  - ")]})
	Equal(t, "once it is let go", fileOf(t, s, "52:54:00:00:00:03", "/etc/hostname"), "solo\n")
	Equal(t, "errors", len(s.Problems.Errors()), 0)
}

func TestLostFolderUnlistsNothing(t *testing.T) {
	dirs := Site(t, Files{"groups/lab.yaml": Lab})
	l := site.NewLoader(dirs)
	l.Load()
	OK(t, os.RemoveAll(filepath.Join(dirs.Data, "groups")))
	s := reload(t, l, dirs, nil)
	Equal(t, "node1", fileOf(t, s, "node1", "/etc/hostname"), "node1.example.com\n")
	Equal(t, "failed", s.Problems.Failed(), true)
}

func TestEachTextIsTranslatedOnce(t *testing.T) {
	dirs := Site(t, Files{"groups/lab.yaml": Workers(500), "groups/role.bu": Motd("one")})
	l := site.NewLoader(dirs)
	first := l.Load()
	Equal(t, "the base, the profile and the snippet", l.Translations(), 3)
	Equal(t, "one merge", first.Machines[0].Config(), first.Machines[499].Config())
	reload(t, l, dirs, Files{"groups/role.bu": Motd("two")})
	Equal(t, "after one edit", l.Translations(), 4)
}
