package cli

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"

	"go.etcd.io/etcd/client/pkg/v3/transport"

	"github.com/rackwake/rackwake/internal/journal"
)

const defaultEtcdPrefix = "/rackwake"

type etcdOptions struct {
	URLs     []string `name:"etcd" placeholder:"URL,..." help:"Keep the ledger in this etcd cluster, where several servers can share it."`
	Prefix   string   `name:"etcd-prefix" placeholder:"KEY" help:"Where in etcd this site's ledger is. Default: /rackwake."`
	CAFile   string   `name:"etcd-ca-file" placeholder:"FILE" help:"The CA of etcd's certificates. Default: the system's."`
	CertFile string   `name:"etcd-cert-file" placeholder:"FILE" help:"A client certificate for etcd."`
	KeyFile  string   `name:"etcd-key-file" placeholder:"FILE" help:"That certificate's key."`
}

// config returns nil without --etcd.
func (o etcdOptions) config() (*journal.Config, error) {
	c := &journal.Config{URLs: words(o.URLs), Prefix: cmp.Or(o.Prefix, defaultEtcdPrefix)}
	files := o.CAFile + o.CertFile + o.KeyFile
	if len(c.URLs) == 0 {
		if o.Prefix+files != "" {
			return nil, usagef("--etcd-prefix and the --etcd-*-file flags need --etcd")
		}
		return nil, nil //nolint:nilnil // no etcd is the usual case
	}
	secure := strings.HasPrefix(strings.ToLower(c.URLs[0]), "https:")
	for i, word := range c.URLs {
		u, err := url.Parse(word)
		switch {
		case strings.Contains(word, "@"):
			return nil, usagef("a URL of --etcd has a user's name; Rackwake signs in with --etcd-cert-file")
		case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.Port() == "" || strings.Trim(u.RequestURI(), "/") != "":
			return nil, usagef("--etcd %q is not a member's URL; write it as in https://etcd1.example.com:2379", word)
		case secure != (u.Scheme == "https"):
			return nil, usagef("--etcd mixes http and https; use one for all members")
		}
		c.URLs[i] = u.Scheme + "://" + u.Host
	}
	switch {
	case !secure && files != "":
		return nil, usagef("the --etcd-*-file flags need https in --etcd")
	case (o.CertFile == "") != (o.KeyFile == ""):
		return nil, usagef("give both --etcd-cert-file and --etcd-key-file, or neither")
	case !secure:
		return c, nil
	}
	// This reads the client's certificate for each connection, so it can be renewed in place.
	var err error
	if c.TLS, err = (transport.TLSInfo{TrustedCAFile: o.CAFile, CertFile: o.CertFile, KeyFile: o.KeyFile}).ClientConfig(); err != nil {
		return nil, fmt.Errorf("cannot use the --etcd-*-file flags: %w; each names a PEM file", err)
	}
	return c, nil
}
