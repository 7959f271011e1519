// Package rpctest owns what tests need to call the gRPC API: certificates and a client.
package rpctest

import (
	"crypto/tls"
	"crypto/x509"
	"os"
	"path/filepath"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/rackwake/rackwake/internal/matchbox/certs"
	"github.com/rackwake/rackwake/internal/matchbox/rpcpb"
	"github.com/rackwake/rackwake/internal/testkit"
)

// Certs is a folder as `rackwake certs --host 127.0.0.1` fills it.
type Certs string

// NewCerts makes one with a CA of its own.
func NewCerts(t testing.TB) Certs {
	t.Helper()
	var loopback certs.Host
	testkit.OK(t, loopback.UnmarshalText([]byte("127.0.0.1")))
	dir := t.TempDir()
	files, err := certs.Missing(dir, []certs.Host{loopback}, time.Now())
	testkit.OK(t, err)
	for _, file := range files {
		testkit.OK(t, os.WriteFile(file.Path, file.Data, file.Mode))
	}
	return Certs(dir)
}

// Path returns that of one of its files.
func (c Certs) Path(name string) string {
	return filepath.Join(string(c), name)
}

// Pair loads NAME.crt and NAME.key.
func (c Certs) Pair(t testing.TB, name string) tls.Certificate {
	t.Helper()
	pair, err := tls.LoadX509KeyPair(c.Path(name+".crt"), c.Path(name+".key"))
	testkit.OK(t, err)
	return pair
}

// TLS returns a client's settings, which are those of the Terraform provider.
func (c Certs) TLS(t testing.TB) *tls.Config {
	t.Helper()
	ca, err := os.ReadFile(c.Path("ca.crt"))
	testkit.OK(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	return &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots, Certificates: []tls.Certificate{c.Pair(t, "client")}}
}

// A Client has the calls of all five services.
type Client struct {
	rpcpb.GroupsClient
	rpcpb.ProfilesClient
	rpcpb.IgnitionClient
	rpcpb.GenericClient
	rpcpb.SelectClient
	Conn *grpc.ClientConn
}

// Dial returns a client that is closed when the test ends.
func Dial(t testing.TB, address string, config *tls.Config) Client {
	t.Helper()
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(credentials.NewTLS(config)), grpc.WithNoProxy())
	testkit.OK(t, err)
	t.Cleanup(func() { conn.Close() })
	return Client{
		rpcpb.NewGroupsClient(conn), rpcpb.NewProfilesClient(conn), rpcpb.NewIgnitionClient(conn),
		rpcpb.NewGenericClient(conn), rpcpb.NewSelectClient(conn), conn,
	}
}
