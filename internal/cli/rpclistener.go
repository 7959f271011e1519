package cli

import (
	"context"
	"net"
	"time"

	"golang.org/x/net/netutil"
	"google.golang.org/grpc"

	"github.com/rackwake/rackwake/internal/fleet"
	"github.com/rackwake/rackwake/internal/matchbox"
)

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

// serve takes at most so many connections at once, and others wait. It needs no crowd, since
// a client without a certificate loses its place when the handshake's time is up.
func (r rpcListener) serve(ctx context.Context, most int) error {
	if r.listener == nil {
		return nil
	}
	failed := make(chan error, 1)
	go func() { failed <- r.server.Serve(netutil.LimitListener(r.listener, most)) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	defer time.AfterFunc(shutdownGrace, r.server.Stop).Stop()
	r.server.GracefulStop()
	return nil
}
