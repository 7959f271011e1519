package cli

import (
	"os"

	"github.com/rackwake/rackwake/internal/keyring"
)

// Where Matchbox looks for its certificates.
const (
	defaultRPCCert = "/etc/matchbox/server.crt"
	defaultRPCKey  = "/etc/matchbox/server.key"
	defaultRPCCA   = "/etc/matchbox/ca.crt"
)

// matchboxOptions are the parts of Matchbox that both serve and the drop-in offer.
type matchboxOptions struct {
	RPCAddress  string `name:"rpc-address" placeholder:"HOST:PORT" help:"Serve Matchbox's gRPC API here."`
	CertFile    string `default:"${rpcCert}" help:"The gRPC listener's certificate."`
	KeyFile     string `default:"${rpcKey}" help:"The gRPC listener's key."`
	CAFile      string `name:"ca-file" default:"${rpcCA}" help:"The CA that gRPC clients' certificates must come from."`
	KeyRingPath string `placeholder:"FILE" help:"An OpenPGP secret key to sign configs with. MATCHBOX_PASSPHRASE unlocks it."`
}

// signer is nil without a key ring.
func (o matchboxOptions) signer() (signer *keyring.Signer, err error) {
	if o.KeyRingPath != "" {
		signer, err = keyring.OpenSigner(o.KeyRingPath, os.Getenv("MATCHBOX_PASSPHRASE"))
	}
	return signer, err
}
