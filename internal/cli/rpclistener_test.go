package cli

import (
	"context"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/rackwake/rackwake/internal/matchbox/rpcpb"
	"github.com/rackwake/rackwake/internal/matchbox/rpctest"
	. "github.com/rackwake/rackwake/internal/testkit"
)

func TestRPCConnectionsPastTheLimitWait(t *testing.T) {
	t.Parallel()
	certs := rpctest.NewCerts(t)
	options := matchboxOptions{RPCAddress: "127.0.0.1:0", CertFile: certs.Path("server.crt"), KeyFile: certs.Path("server.key"), CAFile: certs.Path("ca.crt")}
	rpc, err := options.listenRPC(t.Context(), NewRig(t, Files{"groups/lab.yaml": Lab}).Fleet)
	OK(t, err)
	done := make(chan error)
	go func() { done <- rpc.serve(t.Context(), 1) }()
	t.Cleanup(func() { OK(t, <-done) })
	ask := func(c rpctest.Client, patience time.Duration) codes.Code {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		_, err := c.GroupList(ctx, &rpcpb.Nothing{}, grpc.WaitForReady(true))
		return status.Code(err)
	}

	first, second := rpctest.Dial(t, rpc.address(), certs.TLS(t)), rpctest.Dial(t, rpc.address(), certs.TLS(t))
	Equal(t, "the first", ask(first, time.Minute), codes.OK)
	Equal(t, "the second", ask(second, 500*time.Millisecond), codes.DeadlineExceeded)
	OK(t, first.Conn.Close())
	Equal(t, "the second, once the first has gone", ask(second, time.Minute), codes.OK)
}
