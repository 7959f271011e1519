package cli

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/rackwake/rackwake/internal/site"
	. "github.com/rackwake/rackwake/internal/testkit"
)

func TestParseService(t *testing.T) {
	for text, want := range map[string]service{
		"":                          {},
		"#RACKWAKE_DATA_PATH=/a\n":  {},
		"RACKWAKE_DATA_PATH=site\n": {},
		"RACKWAKE_DATA_PATH=/a":     {Data: "/a", State: "/a/state", Assets: "/a/assets"},
		"RACKWAKE_DATA_PATH=/old\n RACKWAKE_DATA_PATH = \"/a b\"\r\nRACKWAKE_STATE_PATH='/s'\nRACKWAKE_ASSETS_PATH=/x\n": {Data: "/a b", State: "/s", Assets: "/x"},
	} {
		Equal(t, text, parseService(text), want)
	}
}

func TestWhichSiteACommandWorksOn(t *testing.T) {
	empty, own := t.TempDir(), Site(t, Files{"groups/lab.yaml": Lab}).Data
	served := site.Dirs{Data: t.TempDir(), State: "/service/state", Assets: "/service/assets"}
	link := filepath.Join(t.TempDir(), "link")
	OK(t, os.Symlink(served.Data, link))
	here := site.Dirs{Data: ".", State: "state", Assets: "assets"}

	for name, c := range map[string]struct {
		in, command string
		given, want site.Dirs
	}{
		"outside a site":    {in: empty, command: "reprovision", want: served},
		"in another site":   {in: own, command: "reprovision", want: here},
		"init":              {in: empty, command: "init", want: here},
		"serve":             {in: empty, command: "serve", want: here},
		"told to stay":      {in: empty, command: "restore", given: site.Dirs{Data: "."}, want: here},
		"another state":     {in: empty, command: "status", given: site.Dirs{State: "/s"}, want: site.Dirs{Data: ".", State: "/s", Assets: "assets"}},
		"in the service's":  {in: served.Data, command: "status", want: site.Dirs{Data: ".", State: served.State, Assets: served.Assets}},
		"a link, own state": {in: own, command: "serve", given: site.Dirs{Data: link, State: "/s"}, want: site.Dirs{Data: link, State: "/s", Assets: served.Assets}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(c.in)
			Equal(t, "its folders", service(served).dirs(c.command, c.given, io.Discard), c.want)
			Equal(t, "with no package", service{}.dirs(c.command, site.Dirs{}, io.Discard), here)
		})
	}
}
