// Package journal owns what servers share through etcd: one chain of entries, which only
// a server that has read all of it can extend. It does not know what an entry holds.
//
// Under the prefix, head has the last entry's position, entries/SEQ each entry,
// parts/SEQ/STAGE/N the data of large ones, servers/NAME those that are running, turn
// a request to be let in, and broken a server's word that the chain has lost entries.
package journal

import (
	"context"
	"crypto/tls"
	"fmt"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
)

// Config says where a journal is.
type Config struct {
	URLs   []string
	Prefix string
	// TLS is nil for the system's CAs and no client certificate.
	TLS *tls.Config
}

func (c Config) String() string {
	return fmt.Sprintf("%s in etcd at %s", c.Prefix, c.members())
}

func (c Config) members() string {
	return strings.Join(c.URLs, ",")
}

// A Journal is a connection to one.
type Journal struct {
	Config
	client *clientv3.Client
	// lease keeps this server present. Only Announce and Close use it.
	lease clientv3.LeaseID
	turns
}

// Dial does not wait for etcd.
func Dial(c Config) (*Journal, error) {
	retry := backoff.DefaultConfig
	retry.BaseDelay, retry.MaxDelay = 100*time.Millisecond, time.Second
	client, err := clientv3.New(clientv3.Config{
		Endpoints: c.URLs, TLS: c.TLS, Logger: zap.NewNop(),
		DialKeepAliveTime: 10 * time.Second, DialKeepAliveTimeout: 2 * time.Second,
		DialOptions: []grpc.DialOption{
			grpc.WithConnectParams(grpc.ConnectParams{Backoff: retry, MinConnectTimeout: 3 * time.Second}),
			grpc.WithChainUnaryInterceptor(noteCause),
		},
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
