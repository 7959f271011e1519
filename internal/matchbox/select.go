package matchbox

import (
	"context"
	"fmt"

	"github.com/rackwake/rackwake/internal/fleet"
	"github.com/rackwake/rackwake/internal/groups"
	"github.com/rackwake/rackwake/internal/matchbox/rpcpb"
)

// selectService asks the fleet and not the store, so that it answers as HTTP does.
type selectService struct {
	rpcpb.UnsafeSelectServer
	service
	fleet *fleet.Fleet
}

func (s selectService) SelectGroup(ctx context.Context, q *rpcpb.Query) (*rpcpb.OneGroup, error) {
	match, err := s.fleet.Match(groups.NewLabels(q.GetLabels()))
	if err != nil {
		return nil, s.failed(ctx, "", err)
	}
	return &rpcpb.OneGroup{Group: groupMessage(match.Group)}, nil
}

func (s selectService) SelectProfile(ctx context.Context, q *rpcpb.Query) (*rpcpb.OneProfile, error) {
	match, err := s.fleet.Match(groups.NewLabels(q.GetLabels()))
	if err != nil {
		return nil, s.failed(ctx, "", err)
	}
	if match.Group.Profile == "" {
		return nil, s.failed(ctx, "", fmt.Errorf("%w: %s names no profile; add one", groups.ErrNotFound, match.File()))
	}
	p, err := match.Profile()
	if err != nil {
		return nil, s.failed(ctx, match.Group.Profile, err)
	}
	return &rpcpb.OneProfile{Profile: profileMessage(p)}, nil
}
