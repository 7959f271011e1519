package matchbox

import (
	"context"

	"github.com/rackwake/rackwake/internal/groups"
	"github.com/rackwake/rackwake/internal/matchbox/rpcpb"
)

type ignitionService struct {
	rpcpb.UnsafeIgnitionServer
	service
}

func (s ignitionService) IgnitionPut(ctx context.Context, t *rpcpb.Template) (*rpcpb.Nothing, error) {
	return s.changed(ctx, t.GetName(), s.store.PutTemplate(groups.Ignition, t.GetName(), t.GetConfig()))
}

func (s ignitionService) IgnitionGet(ctx context.Context, key *rpcpb.Key) (*rpcpb.Contents, error) {
	return s.template(ctx, groups.Ignition, key.GetId())
}

func (s ignitionService) IgnitionDelete(ctx context.Context, key *rpcpb.Key) (*rpcpb.Nothing, error) {
	return s.changed(ctx, key.GetId(), s.store.DeleteTemplate(groups.Ignition, key.GetId()))
}

type genericService struct {
	rpcpb.UnsafeGenericServer
	service
}

func (s genericService) GenericPut(ctx context.Context, t *rpcpb.Template) (*rpcpb.Nothing, error) {
	return s.changed(ctx, t.GetName(), s.store.PutTemplate(groups.Generic, t.GetName(), t.GetConfig()))
}

func (s genericService) GenericGet(ctx context.Context, key *rpcpb.Key) (*rpcpb.Contents, error) {
	return s.template(ctx, groups.Generic, key.GetId())
}

func (s genericService) GenericDelete(ctx context.Context, key *rpcpb.Key) (*rpcpb.Nothing, error) {
	return s.changed(ctx, key.GetId(), s.store.DeleteTemplate(groups.Generic, key.GetId()))
}

// template returns the bytes that were put, even if they do not render: after any error the
// Terraform provider forgets the profile.
func (s service) template(ctx context.Context, kind groups.Kind, name string) (*rpcpb.Contents, error) {
	text, err := s.store.Template(kind, name)
	if err != nil {
		return nil, s.failed(ctx, name, err)
	}
	return &rpcpb.Contents{Config: text}, nil
}
