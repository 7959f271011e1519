package lab

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const resolvConf = "/etc/resolv.conf"

// What a lab's folder holds for commands.
const (
	kubeconfigFile = "kubeconfig"
	resolverFile   = "resolv.conf"
	programsDir    = "bin"
)

// addDesk adds the host that the user's commands run on. It is not the server's, which
// must have no way out even with an uplink.
func (l *Lab) addDesk(ctx context.Context, address netip.Addr) (*Host, error) {
	desk, err := l.AddHost(ctx, address.String())
	if err != nil {
		return nil, err
	}
	gateway := l.subnets[0].Server
	program, err := os.Executable()
	return desk, errors.Join(err,
		desk.ns.ip(ctx, "route add default via "+gateway.String()),
		os.WriteFile(filepath.Join(l.dir.path, resolverFile), fmt.Appendln(nil, "nameserver", gateway), 0o644),
		os.Mkdir(filepath.Join(l.dir.path, programsDir), 0o755),
		os.Symlink(program, filepath.Join(l.dir.path, programsDir, "rackwake")))
}

// A Desk is the place inside a running lab where commands run.
type Desk struct {
	record
	name    Name
	network *os.File
}

// Desk finds the one running lab of a selection.
func (r Registry) Desk(s Selection) (*Desk, error) {
	entries, err := r.entries()
	if err != nil {
		return nil, err
	}
	var running []string
	d, holder := &Desk{}, 0
	for _, e := range entries {
		if pid, _ := r.holder(e.name); pid != 0 && s.has(e) && e.DeskThread != 0 {
			d.record, d.name, holder, running = e.record, e.name, pid, append(running, string(e.name))
		}
	}
	switch {
	case len(running) == 0:
		return nil, errors.New("no such lab is running; start one with `rackwake lab up --keep`")
	case len(running) > 1:
		return nil, fmt.Errorf("this site has several labs; name one of %s", strings.Join(running, ", "))
	}
	if d.network, err = os.Open(fmt.Sprintf("/proc/%d/task/%d/ns/net", holder, d.DeskThread)); err != nil {
		return nil, fmt.Errorf("entering lab %s: %w; it takes root", d.name, err)
	}
	// Had the holder just ended, that could be anyone's network.
	if pid, _ := r.holder(d.name); pid != holder {
		return nil, errors.Join(fmt.Errorf("lab %s has ended", d.name), d.network.Close())
	}
	return d, nil
}

// Command returns a command whose rackwake and kubectl talk to the lab, and to nothing of the real site.
func (d *Desk) Command(ctx context.Context, words []string) *exec.Cmd {
	programs := filepath.Join(d.Dir, programsDir)
	if words[0] == "rackwake" {
		words = slices.Concat([]string{filepath.Join(programs, words[0])}, words[1:])
	}
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Env = append(environment(),
		"PATH="+programs+":"+os.Getenv("PATH"),
		"RACKWAKE_DATA_PATH="+filepath.Join(d.Dir, siteDir),
		"RACKWAKE_STATE_PATH="+filepath.Join(d.Dir, stateDir),
		"RACKWAKE_ASSETS_PATH="+d.Assets,
		// Also where there is none, or kubectl would turn to the user's real cluster.
		"KUBECONFIG="+filepath.Join(d.Dir, kubeconfigFile))
	return cmd
}

// Run runs a command to its end, and closes the desk.
func (d *Desk) Run(cmd *exec.Cmd) error {
	defer d.network.Close()
	result := make(chan error)
	go onOwnThread(func() {
		if err := d.enter(); err != nil {
			result <- fmt.Errorf("entering lab %s: %w", d.name, err)
			return
		}
		cmd.SysProcAttr = &unix.SysProcAttr{Pdeathsig: unix.SIGKILL}
		result <- cmd.Run()
	})
	return <-result
}

func (d *Desk) enter() error {
	if err := errors.Join(unix.Setns(int(d.network.Fd()), unix.CLONE_NEWNET), ownMounts()); err != nil {
		return err
	}
	// A host without the file gives the command no DNS, and no worse.
	if err := unix.Mount(filepath.Join(d.Dir, resolverFile), resolvConf, "", unix.MS_BIND, ""); !errors.Is(err, unix.ENOENT) {
		return err
	}
	return nil
}
