package matchbox_test

import (
	"encoding/json"
	"maps"
	"net/http"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/rackwake/rackwake/internal/matchbox/rpcpb"
	. "github.com/rackwake/rackwake/internal/testkit"
)

// A profileResource makes the calls of the Terraform provider's matchbox_profile, in its order.
type profileResource struct {
	name              string
	boot              *rpcpb.Boot
	extension         string // of the config: .ign for raw_ignition, or .yaml.tmpl
	ignition, generic string
}

func (r profileResource) profile() *rpcpb.OneProfile {
	p := &rpcpb.Profile{Id: r.name, Boot: r.boot}
	if r.ignition != "" {
		p.IgnitionId = r.name + r.extension
	}
	if r.generic != "" {
		p.GenericId = r.name
	}
	return &rpcpb.OneProfile{Profile: p}
}

func (r profileResource) create(a api) {
	a.ok(a.ProfilePut(a.t.Context(), r.profile()))
	if r.ignition != "" {
		a.ok(a.IgnitionPut(a.t.Context(), &rpcpb.Template{Name: r.name + r.extension, Config: []byte(r.ignition)}))
	}
	if r.generic != "" {
		a.ok(a.GenericPut(a.t.Context(), &rpcpb.Template{Name: r.name, Config: []byte(r.generic)}))
	}
}

// read fails the test on drift. With an error, the provider would drop the resource.
func (r profileResource) read(a api) error {
	got, err := a.ProfileGet(a.t.Context(), key(r.name))
	if err != nil {
		return err
	}
	same(a.t, got, r.profile())
	if name := got.GetProfile().GetIgnitionId(); name != "" {
		text, err := a.IgnitionGet(a.t.Context(), key(name))
		if err != nil {
			return err
		}
		Equal(a.t, name, string(text.GetConfig()), r.ignition)
	}
	if name := got.GetProfile().GetGenericId(); name != "" {
		text, err := a.GenericGet(a.t.Context(), key(name))
		if err != nil {
			return err
		}
		Equal(a.t, name, string(text.GetConfig()), r.generic)
	}
	return nil
}

func (r profileResource) destroy(a api) {
	a.ok(a.ProfileDelete(a.t.Context(), key(r.name)))
	if r.ignition != "" {
		a.ok(a.IgnitionDelete(a.t.Context(), key(r.name+r.extension)))
	}
	if r.generic != "" {
		a.ok(a.GenericDelete(a.t.Context(), key(r.name)))
	}
}

var (
	netboot = &rpcpb.Boot{Kernel: "/assets/kernel", Initrd: []string{"--name main /assets/initrd"}, Args: []string{"initrd=main", "url=http://boot/ignition?uuid=${uuid}&mac=${mac:hexhyp}"}}
	worker  = profileResource{"mercury-worker-node2", netboot, ".ign", `{"ignition": {"version": "3.3.0"}, "passwd": {"users": [{"name": "hunter2"}]}}`, "for {{.mac}}"}
)

func TestAProfileIsCreatedReadAndDestroyed(t *testing.T) {
	for _, r := range []profileResource{
		worker,
		{"butane", netboot, ".yaml.tmpl", Motd(`"{{.greeting}}"`), ""},
		{"only a name", &rpcpb.Boot{}, "", "", ""},
		{"does-not-compile", netboot, ".yaml.tmpl", "{{ if", "{{ end }}"},
		{"not-even-text", netboot, ".ign", "\xef\xbb\xbf{\r\n\x00\xff", "\x00\xfe"},
		{"kubeadm", netboot, "", "", "named like one of our own profiles"},
	} {
		t.Run(r.name, func(t *testing.T) {
			a := newAPI(t, nil)
			before := a.files()
			fails(t, r.read(a), codes.NotFound)
			for range 2 { // as after a run that failed half-way
				r.create(a)
				OK(t, r.read(a))
			}
			a.rig.Restart()
			a = serve(t, a.rig)
			OK(t, r.read(a))
			for range 2 {
				r.destroy(a)
				fails(t, r.read(a), codes.NotFound)
			}
			Equal(t, "the site is as it was", maps.Equal(a.files(), before), true)
		})
	}
}

func TestAGroupIsCreatedReadAndDestroyed(t *testing.T) {
	for name, r := range map[string]struct{ selector, metadata map[string]string }{
		"default":   {nil, map[string]string{}}, // the provider sends {} for none
		"installed": {map[string]string{"mac": nic, "os": "installed"}, map[string]string{"key": "ssh-rsa A+/= <a&b>\n", "n": "007"}},
	} {
		t.Run(name, func(t *testing.T) {
			a, ctx := newAPI(t, nil), t.Context()
			metadata, err := json.Marshal(r.metadata)
			OK(t, err)
			a.ok(a.GroupPut(ctx, &rpcpb.OneGroup{Group: &rpcpb.Group{Id: name, Profile: "not-yet", Selector: r.selector, Metadata: metadata}}))

			a.rig.Restart()
			a = serve(t, a.rig)
			got, err := a.GroupGet(ctx, key(name))
			OK(t, err)
			var read map[string]string
			if text := got.GetGroup().GetMetadata(); len(text) > 0 {
				OK(t, json.Unmarshal(text, &read))
			}
			if g := got.GetGroup(); g.GetProfile() != "not-yet" || !maps.Equal(g.GetSelector(), r.selector) || !maps.Equal(read, r.metadata) {
				t.Errorf("drift: %v", g)
			}
			for range 2 {
				a.ok(a.GroupDelete(ctx, key(name)))
				fails(t, errorOf(a.GroupGet(ctx, key(name))), codes.NotFound, name)
			}
		})
	}
}

// Terraform replaces a profile by destroying it first, under the groups that name it.
func TestReferencesMayDangle(t *testing.T) {
	a, ctx := newAPI(t, nil), t.Context()
	ignition := func(want int) {
		t.Helper()
		code, body := a.get("/ignition?mac=" + nic)
		Equal(t, body, code, want)
	}
	group := byMAC("node2", worker.name, nic)
	a.ok(a.GroupPut(ctx, group))
	ignition(http.StatusServiceUnavailable)
	a.ok(a.ProfilePut(ctx, worker.profile()))
	ignition(http.StatusServiceUnavailable)
	fails(t, worker.read(a), codes.NotFound, worker.name+".ign")
	worker.create(a)
	ignition(http.StatusOK)

	worker.destroy(a)
	ignition(http.StatusServiceUnavailable)
	got, err := a.GroupGet(ctx, key("node2"))
	OK(t, err)
	same(t, got, group)
	a.ok(a.GroupDelete(ctx, key("node2")))
	ignition(http.StatusNotFound)
}

// Renaming a group creates the new one beside the old, in either order.
func TestGroupsWithOneSelectorStayInTerraformsState(t *testing.T) {
	a, ctx := newAPI(t, nil), t.Context()
	both := []*rpcpb.OneGroup{byMAC("old", "a", nic), byMAC("new", "b", nic)}
	for _, group := range both {
		a.ok(a.GroupPut(ctx, group))
	}
	for _, group := range both {
		got, err := a.GroupGet(ctx, key(group.GetGroup().GetId()))
		OK(t, err)
		same(t, got, group)
	}
	query := &rpcpb.Query{Labels: map[string]string{"mac": nic}}
	fails(t, errorOf(a.SelectGroup(ctx, query)), codes.FailedPrecondition, "groups/old.json", "groups/new.json")
	a.ok(a.GroupDelete(ctx, key("old")))
	got, err := a.SelectGroup(ctx, query)
	OK(t, err)
	same(t, got, both[1])
}

func TestAProfileAlwaysHasABoot(t *testing.T) {
	a, ctx := newAPI(t, Files{"profiles/written.json": `{"id": "written"}`}), t.Context()
	a.ok(a.ProfilePut(ctx, &rpcpb.OneProfile{Profile: &rpcpb.Profile{Id: "put"}}))
	for _, id := range []string{"put", "written"} {
		got, err := a.ProfileGet(ctx, key(id))
		OK(t, err)
		same(t, got.GetProfile(), &rpcpb.Profile{Id: id, Boot: &rpcpb.Boot{}})
	}
}
