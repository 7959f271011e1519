// Package journal owns what servers share through etcd: one chain of entries, which only
// a server that has read all of it can extend. It does not know what an entry holds.
//
// Under the prefix, head has the last entry's position, entries/SEQ each entry,
// parts/SEQ/STAGE/N the data of large ones, and servers/NAME those that are running.
package journal

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// ErrUnreachable is in the error for a request that etcd did not decide. A write may
// have been made all the same.
var ErrUnreachable = errors.New("cannot reach a quorum of etcd")

// Config says where a journal is.
type Config struct {
	URLs   []string
	Prefix string
	// TLS is nil for the system's CAs and no client certificate.
	TLS *tls.Config
}

func (c Config) String() string {
	return fmt.Sprintf("%s in etcd at %s", c.Prefix, strings.Join(c.URLs, ","))
}

// A Journal is a connection to one.
type Journal struct {
	Config
	client *clientv3.Client
	// lease keeps this server present. Only Announce and Close use it.
	lease clientv3.LeaseID
}

// Dial does not wait for etcd.
func Dial(c Config) (*Journal, error) {
	retry := backoff.DefaultConfig
	retry.BaseDelay, retry.MaxDelay = 100*time.Millisecond, time.Second
	client, err := clientv3.New(clientv3.Config{
		Endpoints: c.URLs, TLS: c.TLS, Logger: zap.NewNop(),
		DialKeepAliveTime: 10 * time.Second, DialKeepAliveTimeout: 2 * time.Second,
		DialOptions: []grpc.DialOption{grpc.WithConnectParams(grpc.ConnectParams{Backoff: retry, MinConnectTimeout: 3 * time.Second})},
	})
	if err != nil {
		return nil, fmt.Errorf("cannot use %s: %w", c, err)
	}
	return &Journal{Config: c, client: client}, nil
}

// Close withdraws this server, if etcd answers at once, and hangs up.
func (j *Journal) Close() {
	if j.lease != clientv3.NoLease {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_, _ = j.client.Revoke(ctx, j.lease) // otherwise it runs out
		j.lease = clientv3.NoLease
	}
	j.client.Close()
}

func (j *Journal) key(format string, args ...any) string {
	return strings.TrimSuffix(j.Prefix, "/") + "/" + fmt.Sprintf(format, args...)
}

// ask makes a request that is safe to repeat. The client takes the members in turn, so
// a new try gets past one that is cut off.
func ask[T any](ctx context.Context, j *Journal, request func(context.Context) (T, error)) (reply T, err error) {
	for _, patience := range []time.Duration{time.Second, 2 * time.Second, 3 * time.Second} {
		try, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), patience)
		if reply, err = request(try); undecided(err) {
			// An election may be under way.
			select {
			case <-try.Done():
			case <-time.After(patience / 2):
			}
		}
		if cancel(); err == nil {
			return reply, nil
		} else if !undecided(err) {
			return reply, fmt.Errorf("etcd at %s refuses: %w", strings.Join(j.URLs, ","), err)
		}
	}
	return reply, fmt.Errorf("%w at %s (%w); see that most of its members are up and can reach each other", ErrUnreachable, strings.Join(j.URLs, ","), err)
}

func undecided(err error) bool {
	code := status.Code(err)
	if own, ok := errors.AsType[rpctypes.EtcdError](err); ok {
		code = own.Code()
	}
	return code == codes.Unavailable || code == codes.DeadlineExceeded || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)
}

func (j *Journal) do(ctx context.Context, op clientv3.Op) (clientv3.OpResponse, error) {
	return ask(ctx, j, func(ctx context.Context) (clientv3.OpResponse, error) { return j.client.Do(ctx, op) })
}
