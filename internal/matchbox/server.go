// Package matchbox owns Matchbox's gRPC API: who may call it, and what its calls and their
// status codes mean. The files that it changes belong to package groups.
package matchbox

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/rackwake/rackwake/internal/fleet"
	"github.com/rackwake/rackwake/internal/groups"
	"github.com/rackwake/rackwake/internal/matchbox/rpcpb"
)

const (
	// maxMessage is the most that Matchbox takes, and that its clients do. Terraform could not
	// read a larger config back, and would create it again on every run.
	maxMessage = 4 << 20
	// handshakeTimeout bounds what a peer with no certificate can hold, a shutdown included.
	handshakeTimeout = 10 * time.Second
)

// ChangedMessage is that of the log line for a Put or a Delete.
const ChangedMessage = "changed through the API"

// NewServer returns the API of a fleet's groups, for clients with a certificate from caFile.
func NewServer(f *fleet.Fleet, certFile, keyFile, caFile string) (*grpc.Server, error) {
	creds, err := mutualTLS(certFile, keyFile, caFile, f.Log)
	if err != nil {
		return nil, err
	}
	server := grpc.NewServer(grpc.Creds(creds), grpc.MaxRecvMsgSize(maxMessage), grpc.ConnectionTimeout(handshakeTimeout), grpc.WaitForHandlers(true))
	s := service{f.Groups, f.Log}
	rpcpb.RegisterGroupsServer(server, groupService{service: s})
	rpcpb.RegisterProfilesServer(server, profileService{service: s})
	rpcpb.RegisterIgnitionServer(server, ignitionService{service: s})
	rpcpb.RegisterGenericServer(server, genericService{service: s})
	rpcpb.RegisterSelectServer(server, selectService{service: s, fleet: f})
	return server, nil
}

// A service is what the five have in common.
type service struct {
	store *groups.Store
	log   *slog.Logger
}

// changed answers a Put or a Delete. It logs no contents, since configs hold secrets.
func (s service) changed(ctx context.Context, id string, err error) (*rpcpb.Nothing, error) {
	if err != nil {
		return nil, s.failed(ctx, id, err)
	}
	s.logFor(ctx, id).Info(ChangedMessage)
	return &rpcpb.Nothing{}, nil
}

// failed gives an error its status code, and logs it: the Terraform provider shows no error of
// a Get, and only forgets the resource.
func (s service) failed(ctx context.Context, id string, err error) error {
	code, level := codes.Internal, slog.LevelError
	_, broken := errors.AsType[groups.Broken](err)
	switch ground := fleet.GroundOf(err); {
	case errors.Is(err, groups.ErrNotFound), ground == fleet.Unlisted:
		code, level = codes.NotFound, slog.LevelDebug
	case errors.Is(err, groups.ErrInvalid):
		code, level = codes.InvalidArgument, slog.LevelWarn
	case broken, ground == fleet.NotYet:
		code, level = codes.FailedPrecondition, slog.LevelWarn
	}
	s.logFor(ctx, id).Log(ctx, level, "an API call failed", "code", code, "error", err)
	return status.Error(code, err.Error())
}

func (s service) logFor(ctx context.Context, id string) *slog.Logger {
	const longest = 255 // of a file's name; an id that was refused may be megabytes
	method, _ := grpc.Method(ctx)
	name, from := caller(ctx)
	log := s.log.With("call", method, "client", name, "from", from)
	if id == "" {
		return log
	}
	return log.With("id", id[:min(len(id), longest)])
}
