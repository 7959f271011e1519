package lab

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// The server's two listeners, as machines see them.
const (
	HTTPURL = "http://" + ServerAddress + ":8080"
	JoinURL = "https://" + ServerAddress + ":8443"
)

// shutdownLimit is how long the server may take to stop after SIGTERM.
const shutdownLimit = 5 * time.Second

// DHCPMode is a value of `rackwake serve --dhcp`.
type DHCPMode string

const (
	// DHCPServer has Rackwake lease the addresses.
	DHCPServer DHCPMode = "server"
	// DHCPProxy adds a dnsmasq to the lab to lease them.
	DHCPProxy DHCPMode = "proxy"
	// DHCPOff leaves all of DHCP to the caller's StartRouter.
	DHCPOff DHCPMode = "off"
)

// ServerConfig says what to serve.
type ServerConfig struct {
	Binary    string // the rackwake program
	Site      string // the lab serves a copy of its groups/ and profiles/
	Guest     string // the stand-in guest's folder
	OSVersion string // the os_version that the guest stands in for
	Loaders   string // a folder to serve in place of the host's iPXE; optional
	Assets    string // a folder of further files to serve; optional
	DHCP      DHCPMode
}

// Server is a running `rackwake serve`.
type Server struct {
	// StateDir holds the server's ledger and keys.
	StateDir string
	// SiteDir is the copy of the site that it serves.
	SiteDir string

	lab     *Lab
	binary  string
	serve   []string // its command line
	process *process
}

// The server's folders in the lab's.
const (
	siteDir  = "site"
	stateDir = "state"
)

func (l *Lab) newServer(binary string) *Server {
	return &Server{StateDir: filepath.Join(l.dir.path, stateDir), SiteDir: filepath.Join(l.dir.path, siteDir), lab: l, binary: binary}
}

// Serve starts Rackwake on the bridge, and returns once it answers.
func (l *Lab) Serve(ctx context.Context, config ServerConfig) (*Server, error) {
	s := l.newServer(config.Binary)
	assetsDir := filepath.Join(l.dir.path, "assets")
	if err := l.copySite(config.Site, s.SiteDir, config.DHCP); err != nil {
		return nil, err
	}
	if err := copyAssets(config, assetsDir); err != nil {
		return nil, err
	}
	if config.DHCP == DHCPProxy {
		if err := l.StartRouter(ctx); err != nil {
			return nil, err
		}
	}
	s.serve = s.args("serve", "--assets-path", assetsDir, "--interface", bridge, "--dhcp", string(config.DHCP))
	for _, segment := range l.segments {
		if !segment.relayed {
			s.serve = append(s.serve, "--interface", segment.bridge)
		}
	}
	if err := s.Start(ctx); err != nil {
		return nil, err
	}
	return s, nil
}

// Start starts a server that was stopped, with whatever StateDir then holds, and
// returns once it answers.
func (s *Server) Start(ctx context.Context) error {
	p, err := s.lab.spawn(s.lab.net, "rackwake.serve", exec.Command(s.binary, s.serve...))
	if err != nil {
		return err
	}
	s.process = p
	return s.lab.Until(ctx, "rackwake to answer", func() (bool, error) { return s.healthy(ctx) })
}

func (s *Server) args(words ...string) []string {
	return append(words, "--data-path", s.SiteDir, "--state-path", s.StateDir)
}

func (s *Server) healthy(ctx context.Context) (bool, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.lab.address.String()+":8080/healthz", nil)
	if err != nil {
		return false, err
	}
	transport := &http.Transport{DialContext: s.lab.DialContext, DisableKeepAlives: true}
	response, err := transport.RoundTrip(request)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return response.StatusCode == http.StatusOK, response.Body.Close()
}

// Run runs a rackwake command against this server, and returns its stdout.
func (s *Server) Run(ctx context.Context, words ...string) ([]byte, error) {
	return s.lab.net.output(ctx, s.binary, s.args(words...)...)
}

// Log returns what the server has logged so far.
func (s *Server) Log() (string, error) {
	return s.process.readLog()
}

// Stop sends SIGTERM, and reports a shutdown that was slow or not clean.
func (s *Server) Stop() error {
	p := s.process
	if err := p.fault(); err != nil {
		return err
	}
	p.stopped = true
	if err := p.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		return fmt.Errorf("stopping rackwake: %w", err)
	}
	select {
	case <-p.exited:
	case <-time.After(shutdownLimit):
		return fmt.Errorf("rackwake still runs %s after SIGTERM", shutdownLimit)
	}
	if !p.cmd.ProcessState.Success() {
		return fmt.Errorf("rackwake answered SIGTERM with %s", p.cmd.ProcessState)
	}
	return nil
}
