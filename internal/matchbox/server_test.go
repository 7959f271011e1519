package matchbox_test

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/rackwake/rackwake/internal/matchbox/rpcpb"
	. "github.com/rackwake/rackwake/internal/testkit"
)

// Terraform works on ten resources at a time.
func TestAWriteIsServedWhenItsCallReturns(t *testing.T) {
	a, ctx := newAPI(t, nil), t.Context()
	var clients sync.WaitGroup
	for i := range 10 {
		clients.Go(func() {
			id, mac := fmt.Sprint("w", i), WorkerMAC(i)
			served := func(route, want string, err error) {
				Equal(t, "error", err, nil)
				_, body := a.get(route + "?mac=" + mac)
				Contains(t, body, want)
			}
			// Each version has the size of the last, and may have its time.
			for version := range 5 {
				text, group := fmt.Sprintf("%s-v%d", id, version), byMAC(id, id, mac)
				group.Group.Metadata = fmt.Appendf(nil, `{"text": %q}`, text)
				served("/metadata", "TEXT="+text, errorOf(a.GroupPut(ctx, group)))
				served("/ipxe", "kernel "+text, errorOf(a.ProfilePut(ctx, &rpcpb.OneProfile{Profile: &rpcpb.Profile{Id: id, IgnitionId: id, GenericId: id, Boot: &rpcpb.Boot{Kernel: text}}})))
				served("/generic", text, errorOf(a.GenericPut(ctx, &rpcpb.Template{Name: id, Config: []byte(text)})))
				served("/ignition", text, errorOf(a.IgnitionPut(ctx, &rpcpb.Template{Name: id, Config: []byte(Motd(text))})))
			}
			Equal(t, "error", errorOf(a.GroupDelete(ctx, key(id))), nil)
			code, _ := a.get("/metadata?mac=" + mac)
			Equal(t, "status", code, http.StatusNotFound)
		})
	}
	clients.Wait()
}

func TestAnIDCannotLeaveItsFolder(t *testing.T) {
	a, ctx := newAPI(t, Files{"other": "mine", "other.json": `{"id": "other", "profile": "mine"}`}), t.Context()
	before := a.files()
	for _, id := range []string{
		"", "..", "../other", "a/../../other", "../state/keys", "../state/keys.json", filepath.Join(a.rig.Dirs.Data, "other"),
		"nul\x00", "two\nlines", strings.Repeat("long", 100),
	} {
		t.Run(fmt.Sprintf("%.30q", id), func(t *testing.T) {
			template := &rpcpb.Template{Name: id, Config: []byte("theirs")}
			for _, err := range []error{
				errorOf(a.GroupGet(ctx, key(id))), errorOf(a.GroupPut(ctx, byMAC(id, "p", nic))), errorOf(a.GroupDelete(ctx, key(id))),
				errorOf(a.ProfileGet(ctx, key(id))), errorOf(a.ProfilePut(ctx, &rpcpb.OneProfile{Profile: &rpcpb.Profile{Id: id}})), errorOf(a.ProfileDelete(ctx, key(id))),
				errorOf(a.IgnitionGet(ctx, key(id))), errorOf(a.IgnitionPut(ctx, template)), errorOf(a.IgnitionDelete(ctx, key(id))),
				errorOf(a.GenericGet(ctx, key(id))), errorOf(a.GenericPut(ctx, template)), errorOf(a.GenericDelete(ctx, key(id))),
			} {
				fails(t, err, codes.InvalidArgument)
			}
		})
	}
	Equal(t, "the site is as it was", maps.Equal(a.files(), before), true)

	// Nor can a name that a profile holds.
	a.ok(a.GroupPut(ctx, byMAC("g", "p", nic)))
	a.ok(a.ProfilePut(ctx, &rpcpb.OneProfile{Profile: &rpcpb.Profile{Id: "p", GenericId: "../other"}}))
	_, body := a.get("/generic?mac=" + nic)
	Contains(t, body, "names no file in generic/")
}

func TestABadGroupIsRefusedAndChangesNothing(t *testing.T) {
	a, ctx := newAPI(t, nil), t.Context()
	a.ok(a.GroupPut(ctx, byMAC("g", "p", nic)))
	before := a.files()
	for want, group := range map[string]*rpcpb.OneGroup{
		"not a MAC":         byMAC("g", "p", "52:54:00"),
		"no profile":        byMAC("g", "", nic),
		"not a JSON object": {Group: &rpcpb.Group{Id: "g", Profile: "p", Metadata: []byte("[1]")}},
		"":                  {},
	} {
		fails(t, errorOf(a.GroupPut(ctx, group)), codes.InvalidArgument, want)
	}
	fails(t, errorOf(a.ProfilePut(ctx, &rpcpb.OneProfile{})), codes.InvalidArgument)
	Equal(t, "the site is as it was", maps.Equal(a.files(), before), true)
}

func TestSelectAnswersAsHTTPDoes(t *testing.T) {
	a, ctx := newAPI(t, Files{
		"groups/lab.yaml":     Lab,
		"groups/any.json":     `{"id": "any", "profile": "gone"}`,
		"groups/bare.json":    `{"id": "bare", "selector": {"os": "none"}}`,
		"groups/hurt.json":    `{"id": "hurt", "profile": "cut", "selector": {"os": "cut"}}`,
		"profiles/cut.json":   "{\n\"id\":",
		"profiles/whole.json": `{"id": "whole", "name": "Whole", "cloud_id": "c", "boot": {"kernel": "k"}}`,
	}), t.Context()
	label := func(key, value string) *rpcpb.Query { return &rpcpb.Query{Labels: map[string]string{key: value}} }
	a.ok(a.GroupPut(ctx, byMAC("one", "whole", nic)))
	whole := &rpcpb.Profile{Id: "whole", Name: "Whole", CloudId: "c", Boot: &rpcpb.Boot{Kernel: "k"}}

	profile, err := a.SelectProfile(ctx, label("mac", "52-54-00-A1-9C-AE"))
	OK(t, err)
	same(t, profile.GetProfile(), whole)
	group, err := a.SelectGroup(ctx, &rpcpb.Query{})
	OK(t, err)
	same(t, group.GetGroup(), &rpcpb.Group{Id: "any", Profile: "gone"})
	fails(t, errorOf(a.SelectProfile(ctx, &rpcpb.Query{})), codes.NotFound, "profiles/gone.json")
	fails(t, errorOf(a.SelectProfile(ctx, label("os", "none"))), codes.NotFound, "groups/bare.json")
	fails(t, errorOf(a.SelectProfile(ctx, label("os", "cut"))), codes.FailedPrecondition, "profiles/cut.json:2")
	// A cluster file's machine does not fall through to the catch-all.
	fails(t, errorOf(a.SelectGroup(ctx, label("mac", "52:54:00:00:00:01"))), codes.NotFound)

	profiles, err := a.ProfileList(ctx, &rpcpb.Nothing{})
	OK(t, err)
	same(t, profiles, &rpcpb.AllProfiles{Profiles: []*rpcpb.Profile{whole}})
	groups, err := a.GroupList(ctx, &rpcpb.Nothing{})
	OK(t, err)
	var ids []string
	for _, g := range groups.GetGroups() {
		ids = append(ids, g.GetId())
	}
	Equal(t, "groups", strings.Join(ids, " "), "any bare hurt one")
}

func TestTheLargestConfigCanBeReadBack(t *testing.T) {
	a, ctx := newAPI(t, nil), t.Context()
	const limit, framing = 4 << 20, 8
	config := bytes.Repeat([]byte("x"), limit-framing)
	a.ok(a.GenericPut(ctx, &rpcpb.Template{Name: "g", Config: config}))
	fails(t, errorOf(a.GenericPut(ctx, &rpcpb.Template{Name: "g", Config: append(config, 'x')})), codes.ResourceExhausted, fmt.Sprint(limit))
	got, err := a.GenericGet(ctx, key("g"))
	OK(t, err)
	Equal(t, "it is the same", bytes.Equal(got.GetConfig(), config), true)
}

func TestChangesAreLoggedWithoutTheirContents(t *testing.T) {
	a, ctx := newAPI(t, nil), t.Context()
	group := byMAC("node2", worker.name, nic)
	group.Group.Metadata = []byte(`{"password": "hunter2"}`)
	a.ok(a.GroupPut(ctx, group))
	group.Group.Metadata = []byte(`{"password": hunter2}`)
	fails(t, errorOf(a.GroupPut(ctx, group)), codes.InvalidArgument)
	worker.create(a)
	worker.destroy(a)
	a.ok(a.GroupDelete(ctx, key("node2")))

	log := a.rig.Logged.String()
	Equal(t, "changes", strings.Count(log, "changed through the API"), 8)
	Contains(t, log, `call=/rpcpb.Ignition/IgnitionDelete client="Rackwake API client" from=127.0.0.1:`, "id="+worker.name+".ign", "code=InvalidArgument")
	Equal(t, "a secret is in the log", strings.Contains(log, "hunter2"), false)
}

func TestAWriteThatFailsIsTheServersError(t *testing.T) {
	a := newAPI(t, nil)
	OK(t, os.MkdirAll(filepath.Join(a.rig.Dirs.Data, "generic", "taken"), 0o755))
	fails(t, errorOf(a.GenericPut(t.Context(), &rpcpb.Template{Name: "taken"})), codes.Internal, "generic/taken")
	Contains(t, a.rig.Logged.String(), `level=ERROR msg="an API call failed"`)
}

// BenchmarkPuts reports what the last thousand of 3,000 Puts cost beside the first: 1 if the
// time is linear in their number, and 5 if each reads all the groups before it.
func BenchmarkPuts(b *testing.B) {
	const third = 1000
	var took [3]time.Duration
	for b.Loop() {
		a := newAPI(b, nil)
		a.ok(a.GroupDelete(b.Context(), key("handshake")))
		for i := range 3 * third {
			start := time.Now()
			a.ok(a.GroupPut(b.Context(), byMAC(fmt.Sprint("w", i), "worker", WorkerMAC(i))))
			took[i/third] += time.Since(start)
		}
	}
	b.ReportMetric(float64(took[2])/float64(took[0]), "last/first")
}
