package comparison

import (
	"encoding/json"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/rackwake/rackwake/internal/groups"
	"github.com/rackwake/rackwake/internal/matchbox/rpcpb"
	. "github.com/rackwake/rackwake/internal/testkit"
)

// Each folder in the examples' groups/ is the groups/ of one site. They share the rest.
func TestMatchboxsExamples(t *testing.T) {
	b := newBench(t)
	dir := os.Getenv("MATCHBOX_EXAMPLES")
	if dir == "" {
		t.Skip("MATCHBOX_EXAMPLES names no folder of Matchbox's examples")
	}
	examples := os.DirFS(dir)
	sites, err := fs.ReadDir(examples, "groups")
	OK(t, err)
	for _, site := range sites {
		files := Files{}
		for from, to := range map[string]string{"groups/" + site.Name(): "groups", "profiles": "profiles", "ignition": "ignition", "generic": "generic", "cloud": "cloud"} {
			names, err := fs.Glob(examples, from+"/*")
			OK(t, err)
			for _, name := range names {
				text, err := fs.ReadFile(examples, name)
				OK(t, err)
				files[to+"/"+path.Base(name)] = string(text)
			}
		}
		// The profiles name Ignition that was made from the Butane beside it. Serve that too.
		butane := maps.Clone(files)
		for name, text := range files {
			if path.Dir(name) == "profiles" {
				butane[name] = strings.ReplaceAll(text, `.ign"`, `.yaml"`)
			}
		}
		for _, files := range []Files{files, butane} {
			b.compare(t, files, func(both pair) { both.everything(files) })
		}
	}
	for _, on := range []topic{{"HTTP", "/ipxe"}, {"HTTP", "/ignition"}, {"gRPC", "SelectProfile"}} {
		Equal(t, on.name+" succeeded", b.tally[on][sameAnswer] > 0, true)
	}
}

// everything reads each file through the API, and asks as a machine of each group.
func (p pair) everything(files Files) {
	p.fixedRoutes(files)
	p.lists()
	for name, text := range files {
		id := &rpcpb.Key{Id: strings.TrimSuffix(path.Base(name), ".json")}
		switch path.Dir(name) {
		case "profiles":
			call(p, "ProfileGet", client.ProfileGet, id)
		case "ignition":
			call(p, "IgnitionGet", client.IgnitionGet, id)
		case "groups":
			call(p, "GroupGet", client.GroupGet, id)
			var g groups.Group
			OK(p.t, json.Unmarshal([]byte(text), &g))
			p.machine(g.Selector)
			labels := map[string]string{"mac": "52:54:00:a1:9c:ae", "uuid": "16e7d8a7-bfa9-428b-9117-363341bb330b"}
			maps.Copy(labels, g.Selector)
			p.machine(labels)
		}
	}
}

func (p pair) machine(labels map[string]string) {
	p.selects(labels)
	query := url.Values{}
	for key, value := range labels {
		query.Set(key, value)
	}
	for _, route := range groupRoutes {
		p.signedRoute(route, query.Encode())
	}
}
