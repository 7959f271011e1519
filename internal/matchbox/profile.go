package matchbox

import (
	"context"

	"github.com/rackwake/rackwake/internal/groups"
	"github.com/rackwake/rackwake/internal/matchbox/rpcpb"
)

type profileService struct {
	rpcpb.UnsafeProfilesServer
	service
}

func (s profileService) ProfilePut(ctx context.Context, in *rpcpb.OneProfile) (*rpcpb.Nothing, error) {
	p, boot := in.GetProfile(), in.GetProfile().GetBoot()
	return s.changed(ctx, p.GetId(), s.store.PutProfile(groups.Profile{
		ID: p.GetId(), Name: p.GetName(), IgnitionID: p.GetIgnitionId(), CloudID: p.GetCloudId(), GenericID: p.GetGenericId(),
		Boot: groups.Boot{Kernel: boot.GetKernel(), Initrd: boot.GetInitrd(), Args: boot.GetArgs()},
	}))
}

func (s profileService) ProfileGet(ctx context.Context, key *rpcpb.Key) (*rpcpb.OneProfile, error) {
	p, err := s.store.Profile(key.GetId())
	if err != nil {
		return nil, s.failed(ctx, key.GetId(), err)
	}
	return &rpcpb.OneProfile{Profile: profileMessage(p)}, nil
}

func (s profileService) ProfileDelete(ctx context.Context, key *rpcpb.Key) (*rpcpb.Nothing, error) {
	return s.changed(ctx, key.GetId(), s.store.DeleteProfile(key.GetId()))
}

func (s profileService) ProfileList(ctx context.Context, _ *rpcpb.Nothing) (*rpcpb.AllProfiles, error) {
	found, err := s.store.Profiles()
	if err != nil {
		return nil, s.failed(ctx, "", err)
	}
	all := &rpcpb.AllProfiles{}
	for _, p := range found {
		all.Profiles = append(all.Profiles, profileMessage(p))
	}
	return all, nil
}

func profileMessage(p groups.Profile) *rpcpb.Profile {
	return &rpcpb.Profile{
		Id: p.ID, Name: p.Name, IgnitionId: p.IgnitionID, CloudId: p.CloudID, GenericId: p.GenericID,
		// Even an empty one: the Terraform provider crashes on a profile without.
		Boot: &rpcpb.Boot{Kernel: p.Boot.Kernel, Initrd: p.Boot.Initrd, Args: p.Boot.Args},
	}
}
