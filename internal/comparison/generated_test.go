package comparison

import (
	"encoding/json"
	"fmt"
	"maps"
	"testing"

	"pgregory.net/rapid"

	"github.com/rackwake/rackwake/internal/matchbox/rpcpb"
	. "github.com/rackwake/rackwake/internal/testkit"
)

// A plan has the selector of each group that a site may come to hold. No two are the same, which
// Rackwake refuses and Matchbox leaves to chance.
type plan map[string]map[string]string

func drawPlan(t *rapid.T) plan {
	p := plan{}
	spelled := func(selector map[string]string) string { return fmt.Sprint(selector) }
	for i, selector := range rapid.SliceOfNDistinct(rapid.Custom(drawSelector), 2, 12, spelled).Draw(t, "selectors") {
		p[fmt.Sprintf(pick(t, "id", "node%d", "Node-%d.example.com", "%d"), i)] = selector
	}
	return p
}

// groupFile is the form on disk, where metadata is JSON and not bytes.
type groupFile struct {
	*rpcpb.Group
	Metadata json.RawMessage `json:"metadata,omitempty"`
}

func (p plan) drawSite(t *rapid.T) Files {
	files := Files{"assets/os/kernel": string(rapid.SliceOf(rapid.Byte()).Draw(t, "kernel"))}
	add := func(name, text string) {
		if mostly(t, "has "+name) {
			files[name] = text
		}
	}
	for _, id := range sortedKeys(p) {
		g := drawGroup(t, id, p[id])
		add("groups/"+id+".json", string(encode(t, groupFile{g, g.GetMetadata()})))
	}
	for _, id := range profileIDs {
		add("profiles/"+id+".json", string(encode(t, drawProfile(t, id))))
	}
	for _, name := range ignitionNames {
		add("ignition/"+name, drawIgnition(t, name))
	}
	for _, name := range genericNames {
		add("generic/"+name, drawGeneric(t))
	}
	for _, name := range cloudNames {
		add("cloud/"+name, drawCloud(t))
	}
	return files
}

// askAsMachines sends labels that mostly meet some group's selector, and often those of others too.
func (p plan) askAsMachines(t *rapid.T, both pair) {
	for i := range 8 {
		labels := drawLabels(t)
		if mostly(t, "is meant") {
			maps.Copy(labels, p[pick(t, "group", sortedKeys(p)...)])
		}
		both.selects(labels)
		query := drawQuery(t, labels)
		for _, route := range groupRoutes {
			if i == 0 { // signing is slow
				both.signedRoute(route, query)
			} else {
				both.route(route, query)
			}
		}
	}
}

// edit puts or deletes one thing through the API, and reads it before and after.
func (p plan) edit(t *rapid.T, both pair) {
	put := pick(t, "put", true, true, false)
	switch pick(t, "service", "Groups", "Profiles", "Ignition", "Generic") {
	case "Groups":
		id := pick(t, "id", sortedKeys(p)...)
		change(both, "Group", id, put, client.GroupGet, client.GroupDelete, client.GroupPut, &rpcpb.OneGroup{Group: drawGroup(t, id, p[id])})
	case "Profiles":
		id := pick(t, "id", profileIDs...)
		change(both, "Profile", id, put, client.ProfileGet, client.ProfileDelete, client.ProfilePut, &rpcpb.OneProfile{Profile: drawProfile(t, id)})
	case "Ignition":
		name := pick(t, "name", ignitionNames...)
		change(both, "Ignition", name, put, client.IgnitionGet, client.IgnitionDelete, client.IgnitionPut, &rpcpb.Template{Name: name, Config: []byte(drawIgnition(t, name))})
	case "Generic":
		name := pick(t, "name", genericNames...)
		change(both, "Generic", name, put, client.GenericGet, client.GenericDelete, client.GenericPut, &rpcpb.Template{Name: name, Config: []byte(drawGeneric(t))})
	}
}

func TestGeneratedSites(t *testing.T) {
	b := newBench(t)
	Property(t, func(t *rapid.T) {
		p := drawPlan(t)
		files := p.drawSite(t)
		b.compare(t, files, func(both pair) {
			both.fixedRoutes(files)
			both.lists()
			p.askAsMachines(t, both)
			for range 12 {
				p.edit(t, both)
			}
			both.lists()
			p.askAsMachines(t, both)
		})
	})
	b.mustHaveAnswered()
}
