package journal

import (
	"context"
	"errors"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// PresenceTime is how long a server counts as running after it last said so.
const PresenceTime = 10 * time.Second

// Announce says that the server with a name is running.
func (j *Journal) Announce(ctx context.Context, name string) error {
	if j.lease != clientv3.NoLease {
		_, err := ask(ctx, j, func(ctx context.Context) (*clientv3.LeaseKeepAliveResponse, error) {
			return j.client.KeepAliveOnce(ctx, j.lease)
		})
		if !errors.Is(err, rpctypes.ErrLeaseNotFound) {
			return err
		}
	}
	lease, err := ask(ctx, j, func(ctx context.Context) (*clientv3.LeaseGrantResponse, error) {
		return j.client.Grant(ctx, int64(PresenceTime.Seconds()))
	})
	if err != nil {
		return err
	}
	if _, err = j.do(ctx, clientv3.OpPut(j.key("servers/%s", name), "", clientv3.WithLease(lease.ID))); err == nil {
		j.lease = lease.ID
	}
	return err
}

// Present returns the names of the servers that are running.
func (j *Journal) Present(ctx context.Context) ([]string, error) {
	prefix := j.key("servers/")
	reply, err := j.do(ctx, clientv3.OpGet(prefix, clientv3.WithPrefix()))
	if err != nil {
		return nil, err
	}
	var names []string
	for _, kv := range reply.Get().Kvs {
		names = append(names, strings.TrimPrefix(string(kv.Key), prefix))
	}
	return names, nil
}
