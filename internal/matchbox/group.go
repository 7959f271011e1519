package matchbox

import (
	"context"

	"github.com/rackwake/rackwake/internal/groups"
	"github.com/rackwake/rackwake/internal/matchbox/rpcpb"
)

type groupService struct {
	rpcpb.UnsafeGroupsServer // so that a missing method does not compile
	service
}

func (s groupService) GroupPut(ctx context.Context, in *rpcpb.OneGroup) (*rpcpb.Nothing, error) {
	g := in.GetGroup()
	return s.changed(ctx, g.GetId(), s.store.PutGroup(groups.Group{
		ID: g.GetId(), Name: g.GetName(), Profile: g.GetProfile(), Selector: g.GetSelector(), Metadata: g.GetMetadata(),
	}))
}

func (s groupService) GroupGet(ctx context.Context, key *rpcpb.Key) (*rpcpb.OneGroup, error) {
	g, err := s.store.Group(key.GetId())
	if err != nil {
		return nil, s.failed(ctx, key.GetId(), err)
	}
	return &rpcpb.OneGroup{Group: groupMessage(g)}, nil
}

func (s groupService) GroupDelete(ctx context.Context, key *rpcpb.Key) (*rpcpb.Nothing, error) {
	return s.changed(ctx, key.GetId(), s.store.DeleteGroup(key.GetId()))
}

func (s groupService) GroupList(ctx context.Context, _ *rpcpb.Nothing) (*rpcpb.AllGroups, error) {
	found, err := s.store.Groups()
	if err != nil {
		return nil, s.failed(ctx, "", err)
	}
	all := &rpcpb.AllGroups{}
	for _, g := range found {
		all.Groups = append(all.Groups, groupMessage(g))
	}
	return all, nil
}

func groupMessage(g groups.Group) *rpcpb.Group {
	return &rpcpb.Group{Id: g.ID, Name: g.Name, Profile: g.Profile, Selector: g.Selector, Metadata: g.Metadata}
}
