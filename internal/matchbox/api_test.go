package matchbox_test

import (
	"io/fs"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/rackwake/rackwake/internal/matchbox"
	"github.com/rackwake/rackwake/internal/matchbox/rpcpb"
	"github.com/rackwake/rackwake/internal/matchbox/rpctest"
	. "github.com/rackwake/rackwake/internal/testkit"
	"github.com/rackwake/rackwake/internal/web"
)

const nic = "52:54:00:a1:9c:ae"

// An api is a server on loopback, and a client of it.
type api struct {
	rpctest.Client
	t       testing.TB
	rig     *Rig
	certs   rpctest.Certs
	address string
}

func newAPI(t testing.TB, files Files) api {
	t.Helper()
	return serve(t, NewRig(t, files))
}

func serve(t testing.TB, rig *Rig) api {
	t.Helper()
	certs := rpctest.NewCerts(t)
	server, err := matchbox.NewServer(rig.Fleet, certs.Path("server.crt"), certs.Path("server.key"), certs.Path("ca.crt"))
	OK(t, err)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	OK(t, err)
	go server.Serve(listener) //nolint:errcheck // the calls fail if it does
	t.Cleanup(server.Stop)
	address := listener.Addr().String()
	return api{rpctest.Dial(t, address, certs.TLS(t)), t, rig, certs, address}
}

// ok ends the test if a call failed.
func (a api) ok(_ *rpcpb.Nothing, err error) {
	a.t.Helper()
	OK(a.t, err)
}

// get asks the HTTP side of the same fleet.
func (a api) get(path string) (int, string) {
	reply := httptest.NewRecorder()
	web.Boot(a.rig.Fleet).ServeHTTP(reply, httptest.NewRequestWithContext(a.t.Context(), "GET", path, nil))
	return reply.Code, reply.Body.String()
}

// files returns all that the site holds but its ledger.
func (a api) files() Files {
	a.t.Helper()
	all, root := Files{}, os.DirFS(a.rig.Dirs.Data)
	OK(a.t, fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || filepath.Base(path) == "ledger.db" || !entry.Type().IsRegular() {
			return err
		}
		data, err := fs.ReadFile(root, path)
		all[path] = string(data)
		return err
	}))
	return all
}

func errorOf(_ proto.Message, err error) error { return err }

func fails(t testing.TB, err error, want codes.Code, parts ...string) {
	t.Helper()
	if status.Code(err) != want {
		t.Errorf("got %v, want the code %s", err, want)
	}
	Contains(t, status.Convert(err).Message(), parts...)
}

func same(t testing.TB, got, want proto.Message) {
	t.Helper()
	if !proto.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func key(id string) *rpcpb.Key { return &rpcpb.Key{Id: id} }

func byMAC(id, profile, mac string) *rpcpb.OneGroup {
	return &rpcpb.OneGroup{Group: &rpcpb.Group{Id: id, Profile: profile, Selector: map[string]string{"mac": mac}}}
}
