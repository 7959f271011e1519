package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rackwake/rackwake/internal/admin"
	"github.com/rackwake/rackwake/internal/fleet"
	"github.com/rackwake/rackwake/internal/pxe"
	"github.com/rackwake/rackwake/internal/site"
	"github.com/rackwake/rackwake/internal/web"
)

// shutdownGrace is how long requests may go on after SIGTERM.
const shutdownGrace = 2 * time.Second

type serveCommand struct {
	Addresses   addresses       `embed:""`
	JoinAddress string          `placeholder:"HOST:PORT" help:"The TLS listener. Default: port 8443 on the host of --address."`
	DHCP        *pxe.Mode       `name:"dhcp" enum:"off,proxy,server" placeholder:"off|proxy|server" help:"Be the network's DHCP server, or add boot answers beside it. Default with --interface: proxy."`
	Matchbox    matchboxOptions `embed:"" group:"Matchbox"`
}

// sockets are all bound before any is served, so that a server which cannot do its
// whole job does none of it.
type sockets struct {
	pxe        *pxe.Sockets // nil without --interface
	boot, join net.Listener
	rpc        rpcListener
}

func (c serveCommand) Run(ctx context.Context, e *env) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	mode, err := c.mode()
	if err != nil {
		return err
	}
	at, err := c.Addresses.resolve(c.JoinAddress)
	if err != nil {
		return err
	}
	if _, err := os.Stat(e.dirs.Data); err != nil {
		return fmt.Errorf("there is no site: %w; run `rackwake init`, or name yours with --data-path", err)
	}
	signer, err := c.Matchbox.signer()
	if err != nil {
		return err
	}
	s, err := bind(ctx, &at, mode)
	defer s.close()
	if err != nil {
		return err
	}

	log := slog.New(slog.NewTextHandler(e.stderr, nil))
	f, err := fleet.Open(fleet.Config{Dirs: e.dirs, BootURL: at.url("http", at.boot), JoinURL: at.url("https", at.join), Signer: signer, Now: time.Now, Log: log})
	if err != nil {
		return err
	}
	if s.rpc, err = c.Matchbox.listenRPC(ctx, f); err == nil {
		err = s.serve(ctx, f, at, mode)
	}
	return errors.Join(err, f.Close())
}

func (c serveCommand) mode() (pxe.Mode, error) {
	switch {
	case c.Addresses.Interface == "" && c.DHCP != nil && *c.DHCP != pxe.Off:
		return "", usagef("--dhcp %s needs --interface, to say which network to answer on", *c.DHCP)
	case c.Addresses.Interface == "":
		return pxe.Off, nil
	case c.DHCP == nil:
		return pxe.Proxy, nil
	}
	return *c.DHCP, nil
}

// bind opens the network's sockets, and fills in the ports that were given as 0.
func bind(ctx context.Context, at *endpoints, mode pxe.Mode) (s sockets, err error) {
	if at.link.Name != "" {
		if s.pxe, err = pxe.Listen(at.link, mode); err != nil {
			return s, err
		}
	}
	if s.boot, err = at.boot.listen(ctx, "--address"); err == nil {
		s.join, err = at.join.listen(ctx, "--join-address")
	}
	return s, err
}

func (h *hostPort) listen(ctx context.Context, flag string) (net.Listener, error) {
	listener, err := listenTCP(ctx, flag, h.String())
	if err == nil {
		h.port = listener.Addr().(*net.TCPAddr).AddrPort().Port()
	}
	return listener, err
}

func listenTCP(ctx context.Context, flag, address string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if errors.Is(err, os.ErrPermission) {
		return nil, fmt.Errorf("%w; run as root, grant cap_net_bind_service with setcap, or choose a port above 1023 with %s", err, flag)
	} else if err != nil {
		return nil, fmt.Errorf("%w; stop what listens there, or choose another %s", err, flag)
	}
	return listener, nil
}

func (s sockets) close() {
	if s.pxe != nil {
		s.pxe.Close()
	}
	for _, listener := range []net.Listener{s.boot, s.join} {
		if listener != nil {
			listener.Close()
		}
	}
}

func (s sockets) serve(ctx context.Context, f *fleet.Fleet, at endpoints, mode pxe.Mode) error {
	if err := checkStateIsHidden(f.Dirs); err != nil {
		return err
	}
	hosts := []string{at.host(at.join)}
	if !at.join.everywhere() {
		hosts = append(hosts, at.join.host)
	}
	certificate, err := f.Keys.Certificate(hosts...)
	if err != nil {
		return err
	}
	operators, err := admin.Listen(f.Dirs.State)
	if err != nil {
		return err
	}

	group, ctx := errgroup.WithContext(ctx)
	for listener, handler := range map[net.Listener]http.Handler{
		s.boot:                       web.Boot(f),
		operators:                    admin.Handler(f),
		withTLS(s.join, certificate): web.Join(f),
	} {
		group.Go(func() error { return serveHTTP(ctx, listener, handler, f.Log) })
	}
	if s.pxe != nil {
		group.Go(func() error { return s.pxe.Serve(ctx, f) })
	}
	group.Go(func() error { return s.rpc.serve(ctx) })
	// Not in the group: loading a very large site must not hold up the shutdown.
	go f.Watch(ctx)

	f.Log.Info("serving", "http", f.BootURL, "join", f.JoinURL, "interface", at.link.Name, "dhcp", mode, "rpc", s.rpc.address())
	err = group.Wait()
	f.Log.Info("stopped")
	return err
}

func checkStateIsHidden(dirs site.Dirs) error {
	if site.Within(dirs.State, dirs.Assets) {
		return fmt.Errorf("the state directory is inside %s, which would serve its keys to anyone; change --state-path or --assets-path", dirs.Assets)
	}
	return nil
}

func withTLS(listener net.Listener, certificate tls.Certificate) net.Listener {
	return tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12})
}

func serveHTTP(ctx context.Context, listener net.Listener, handler http.Handler, log *slog.Logger) error {
	// There is no write timeout: a rootfs may take minutes.
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: time.Minute,
		MaxHeaderBytes: 64 << 10, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	if server.Shutdown(grace) != nil {
		return server.Close()
	}
	return nil
}
