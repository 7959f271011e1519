package cli

import (
	"fmt"
	"io"
	"slices"

	"github.com/rackwake/rackwake/internal/admin"
)

// remoteOptions are the flags that send commands to an admin listener.
type remoteOptions struct {
	AdminURL       string `name:"admin-url" placeholder:"URL" help:"Reach the server at its --admin-address, not through the socket."`
	AdminTokenFile string `placeholder:"FILE" help:"The file with its admin token."`
	AdminCAFile    string `name:"admin-ca-file" placeholder:"FILE" help:"The CA of its certificate. Default: the system's."`
}

func (o remoteOptions) client(state string) admin.Client {
	if o.AdminURL == "" {
		return admin.NewClient(state)
	}
	return admin.NewRemoteClient(admin.Remote{URL: o.AdminURL, TokenFile: o.AdminTokenFile, CAFile: o.AdminCAFile})
}

// noteLocal keeps what a command makes of this host's files from passing for the server's.
func (o remoteOptions) noteLocal(notes io.Writer, command, site string) {
	if o.AdminURL != "" && slices.Contains([]string{"check", "export", "fetch", "render"}, command) {
		fmt.Fprintf(notes, "rackwake: %s works on this host's files (--data-path %s), not on those at --admin-url\n", command, site)
	}
}
