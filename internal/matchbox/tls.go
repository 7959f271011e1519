package matchbox

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"
)

func mutualTLS(certFile, keyFile, caFile string, log *slog.Logger) (credentials.TransportCredentials, error) {
	const mend = "`rackwake certs` makes one"
	cert, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("the API cannot use the certificate %s with the key %s: %w; name a pair with --cert-file and --key-file (%s)", certFile, keyFile, err, mend)
	}
	ca, err := os.ReadFile(caFile)
	clients := x509.NewCertPool()
	if err == nil && !clients.AppendCertsFromPEM(ca) {
		err = fmt.Errorf("%s holds no certificate in PEM", caFile)
	}
	if err != nil {
		return nil, fmt.Errorf("the API has no CA for its clients: %w; name one with --ca-file (%s)", err, mend)
	}
	return loggedTLS{credentials.NewTLS(&tls.Config{
		MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{cert},
		ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: clients,
	}), log}, nil
}

// loggedTLS says why a handshake failed. The Terraform provider reports only a timeout.
type loggedTLS struct {
	credentials.TransportCredentials
	log *slog.Logger
}

func (l loggedTLS) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	conn, info, err := l.TransportCredentials.ServerHandshake(raw)
	if err != nil && !errors.Is(err, io.EOF) { // a health check only connects
		l.log.Warn("an API client failed the TLS handshake; check its certificate, its CA and the name that it dials", "from", raw.RemoteAddr(), "error", err)
	}
	return conn, info, err
}

// caller returns the name in a client's certificate, and its address. No call comes this far
// without a verified certificate.
func caller(ctx context.Context) (string, net.Addr) {
	p, _ := peer.FromContext(ctx)
	return p.AuthInfo.(credentials.TLSInfo).State.PeerCertificates[0].Subject.CommonName, p.Addr
}
