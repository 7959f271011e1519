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

	"github.com/rackwake/rackwake/internal/admin"
	"github.com/rackwake/rackwake/internal/site"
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
	Binary string // the rackwake program
	// Site is served in place. The lab adds the guest to its assets/, and in server mode a network.yaml.
	Site      string
	Guest     string // the stand-in guest's folder
	OSVersion string // the os_version that the guest stands in for
	DHCP      DHCPMode
}

// Server is a running `rackwake serve`.
type Server struct {
	// Dirs are what it serves. Its state is in the lab's folder.
	Dirs site.Dirs

	lab     *Lab
	host    *Host
	name    string // of its log
	binary  string
	flags   []string // serve's own
	client  admin.Client
	process *process
}

// The server's folders in the lab's.
const (
	siteDir  = "site"
	stateDir = "state"
)

// newServer returns one for every subnet that the lab has so far.
func (l *Lab) newServer(binary, data, assets string, mode DHCPMode, flags ...string) *Server {
	flags = append(flags, "--assets-path", assets, "--dhcp", string(mode))
	for _, subnet := range l.subnets {
		if !subnet.relayed() {
			flags = append(flags, "--interface", subnet.Bridge)
		}
	}
	dirs := site.Dirs{Data: data, Assets: assets, State: filepath.Join(l.dir.path, stateDir)}
	host := &Host{lab: l, ns: l.net, addr: l.subnets[0].Server}
	return &Server{Dirs: dirs, lab: l, host: host, name: "rackwake.serve", binary: binary, flags: flags, client: admin.NewClient(dirs.State)}
}

// Serve starts Rackwake on the bridges, and returns once it answers.
func (l *Lab) Serve(ctx context.Context, config ServerConfig) (*Server, error) {
	assets, err := l.completeSite(config)
	if err == nil && config.DHCP == DHCPProxy {
		err = l.StartRouter(ctx)
	}
	if err != nil {
		return nil, err
	}
	s := l.newServer(config.Binary, config.Site, assets, config.DHCP)
	return s, s.Start(ctx)
}

// NewServer returns one of several servers, which has yet to be started. In proxy mode the
// caller starts the router.
func (h *Host) NewServer(config ServerConfig, flags ...string) (*Server, error) {
	assets, err := h.lab.completeSite(config)
	name := "rackwake." + h.addr.String()
	dirs := site.Dirs{Data: config.Site, Assets: assets, State: filepath.Join(h.lab.dir.path, name)}
	flags = append(flags, "--dhcp", string(config.DHCP), "--interface", "eth0")
	return &Server{Dirs: dirs, lab: h.lab, host: h, name: name, binary: config.Binary, flags: flags, client: admin.NewClient(dirs.State)}, err
}

func (l *Lab) completeSite(config ServerConfig) (assets string, err error) {
	assets = filepath.Join(config.Site, "assets")
	err = copyGuest(config.Guest, assets, site.Release{Version: config.OSVersion, Arch: site.AMD64})
	if err == nil && config.DHCP == DHCPServer {
		err = writeNetwork(config.Site, l.subnets)
	}
	return assets, err
}

// Start starts a server that was stopped, with whatever its state directory then holds, and
// returns once it answers.
func (s *Server) Start(ctx context.Context) error {
	p, err := s.lab.spawn(s.host.ns, s.name, exec.Command(s.binary, append(s.args("serve"), s.flags...)...))
	if err != nil {
		return err
	}
	s.process = p
	return s.lab.Until(ctx, "rackwake to answer", func() (bool, error) { return s.healthy(ctx) })
}

func (s *Server) args(words ...string) []string {
	return append(words, "--data-path", s.Dirs.Data, "--state-path", s.Dirs.State)
}

func (s *Server) healthy(ctx context.Context) (bool, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.host.addr.String()+":8080/healthz", nil)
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
	return s.host.ns.output(ctx, s.binary, s.args(words...)...)
}

// Log returns what the server has logged so far.
func (s *Server) Log() (string, error) {
	return s.process.readLog()
}

// Kill is kill -9.
func (s *Server) Kill() { s.process.kill() }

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
