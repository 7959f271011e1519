package matchbox_test

import (
	"crypto/tls"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/rackwake/rackwake/internal/matchbox"
	"github.com/rackwake/rackwake/internal/matchbox/rpcpb"
	"github.com/rackwake/rackwake/internal/matchbox/rpctest"
	. "github.com/rackwake/rackwake/internal/testkit"
)

func TestOnlyAClientOfTheCAMayCall(t *testing.T) {
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		t.Run(tls.VersionName(version), func(t *testing.T) {
			a, ctx := newAPI(t, nil), t.Context()
			put := func(cert tls.Certificate) error {
				config := a.certs.TLS(t)
				config.MaxVersion = version
				config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &cert, nil }
				return errorOf(rpctest.Dial(t, a.address, config).GenericPut(ctx, &rpcpb.Template{Name: "g"}))
			}
			for reason, cert := range map[string]tls.Certificate{
				"didn't provide a certificate": {},
				"unknown authority":            rpctest.NewCerts(t).Pair(t, "client"),
				"incompatible key usage":       a.certs.Pair(t, "server"),
			} {
				fails(t, put(cert), codes.Unavailable)
				Until(t, time.Minute, reason, func() bool { return strings.Contains(a.rig.Logged.String(), reason) })
			}
			fails(t, errorOf(a.GenericGet(ctx, key("g"))), codes.NotFound)
			OK(t, put(a.certs.Pair(t, "client")))
		})
	}
}

func TestBadCertificateFilesAreNamed(t *testing.T) {
	rig, certs := NewRig(t, nil), rpctest.NewCerts(t)
	for _, c := range []struct{ cert, key, ca, file, flag string }{
		{"none.crt", "server.key", "ca.crt", "none.crt", "--cert-file"},
		{"server.crt", "client.key", "ca.crt", "client.key", "--key-file"},
		{"server.crt", "server.key", "none.crt", "none.crt", "--ca-file"},
		{"server.crt", "server.key", "ca.key", "ca.key", "--ca-file"},
	} {
		_, err := matchbox.NewServer(rig.Fleet, certs.Path(c.cert), certs.Path(c.key), certs.Path(c.ca))
		if err == nil {
			t.Fatalf("%v was accepted", c)
		}
		Contains(t, err.Error(), certs.Path(c.file), c.flag, "rackwake certs")
	}
}
