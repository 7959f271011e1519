package cli

import (
	"context"
	"net"
	"os"
	"time"

	"google.golang.org/grpc"

	"github.com/rackwake/rackwake/internal/fleet"
	"github.com/rackwake/rackwake/internal/keyring"
	"github.com/rackwake/rackwake/internal/matchbox"
)

// Where Matchbox looks for its certificates.
const (
	defaultRPCCert = "/etc/matchbox/server.crt"
	defaultRPCKey  = "/etc/matchbox/server.key"
	defaultRPCCA   = "/etc/matchbox/ca.crt"
)

// matchboxOptions are the parts of Matchbox that both serve and the drop-in offer.
type matchboxOptions struct {
	RPCAddress  string `name:"rpc-address" placeholder:"HOST:PORT" help:"Serve Matchbox's gRPC API here."`
	CertFile    string `default:"${rpcCert}" help:"The gRPC listener's certificate."`
	KeyFile     string `default:"${rpcKey}" help:"The gRPC listener's key."`
	CAFile      string `name:"ca-file" default:"${rpcCA}" help:"The CA that gRPC clients' certificates must come from."`
	KeyRingPath string `placeholder:"FILE" help:"An OpenPGP secret key to sign configs with. MATCHBOX_PASSPHRASE unlocks it."`
}

// signer is nil without a key ring.
func (o matchboxOptions) signer() (signer *keyring.Signer, err error) {
	if o.KeyRingPath != "" {
		signer, err = keyring.OpenSigner(o.KeyRingPath, os.Getenv("MATCHBOX_PASSPHRASE"))
	}
	return signer, err
}

// An rpcListener is bound, and does not yet serve. The zero value is one that is off.
type rpcListener struct {
	listener net.Listener
	server   *grpc.Server
}

func (o matchboxOptions) listenRPC(ctx context.Context, f *fleet.Fleet) (r rpcListener, err error) {
	if o.RPCAddress == "" {
		return r, nil
	}
	if r.server, err = matchbox.NewServer(f, o.CertFile, o.KeyFile, o.CAFile); err == nil {
		r.listener, err = listenTCP(ctx, net.ListenConfig{}, "--rpc-address", o.RPCAddress)
	}
	return r, err
}

func (r rpcListener) address() string {
	if r.listener == nil {
		return "off"
	}
	return r.listener.Addr().String()
}

func (r rpcListener) serve(ctx context.Context) error {
	if r.listener == nil {
		return nil
	}
	failed := make(chan error, 1)
	go func() { failed <- r.server.Serve(r.listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	defer time.AfterFunc(shutdownGrace, r.server.Stop).Stop()
	r.server.GracefulStop()
	return nil
}
