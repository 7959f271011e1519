package lab

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// virshLimit is how long libvirt may take over one command. Its first asks each QEMU what it can do.
const virshLimit = 2 * time.Minute

// libvirt has a daemon on this host run a lab's machines, as transient domains. It is asked
// for no network: the tap that it makes is moved into the lab before the machine runs.
type libvirt struct {
	uri string
	// announce is told each domain's UUID before there is such a domain.
	announce func(uuid string) error
	domains  []string
}

func checkLibvirt(ctx context.Context, uri string) error {
	if u, err := url.Parse(uri); err != nil || u.Host != "" || u.Scheme != "qemu" && u.Scheme != "qemu+unix" {
		return fmt.Errorf("--libvirt %s is not QEMU on this host, where the lab's network is; write qemu:///system", uri)
	}
	if _, err := exec.LookPath("virsh"); err != nil {
		return errors.New("there is no virsh: install libvirt-clients")
	}
	if _, err := virsh(ctx, uri, "uri"); err != nil {
		return fmt.Errorf("%w; start libvirt, or leave out --libvirt", err)
	}
	return nil
}

func virsh(ctx context.Context, uri string, words ...string) (string, error) {
	return onHost(ctx, "virsh", append([]string{"--quiet", "--connect", uri}, words...)...)
}

// onHost runs a program outside the lab's network.
func onHost(ctx context.Context, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, virshLimit)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(environment(), "LC_ALL=C")
	output, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", cmd, cmp.Or(context.Cause(ctx), err), strings.Join(strings.Fields(string(output)), " "))
	}
	return string(output), err
}

// start powers a machine on. The process that stands for it is a virsh, with whose
// connection libvirt destroys the domain.
func (v *libvirt) start(ctx context.Context, vm *VM) error {
	id := make([]byte, 16)
	_, _ = rand.Read(id) // It never fails.
	uuid := fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
	d, err := newDomain(vm, uuid)
	if err != nil {
		return err
	}
	l, file := vm.lab, uuid+".xml"
	v.domains = append(v.domains, uuid)
	// libvirt runs QEMU as a user of its own, and gives it the files but not the way to them.
	if err := errors.Join(d.write(filepath.Join(l.dir.path, file)), os.Chmod(l.dir.path, 0o711), v.announce(uuid)); err != nil {
		return err
	}
	cmd := exec.Command("virsh", "--quiet", "--connect", v.uri, "create --paused --autodestroy "+file+"; event --loop --event lifecycle "+uuid)
	cmd.Dir = l.dir.path
	if vm.process, err = l.spawn(l.net, vm.name, cmd); err != nil {
		return err
	}
	err = l.Until(ctx, "libvirt to make "+vm.name, func() (bool, error) {
		// Until then this fails, or gives another reason. If it never comes, the first virsh ends.
		state, _ := virsh(ctx, v.uri, "domstate", "--reason", uuid)
		return strings.HasPrefix(state, "paused (user)"), nil
	})
	if err == nil {
		err = copyConsole(ctx, d.Console, vm.process)
	}
	for _, nic := range d.NICs {
		if err == nil {
			_, err = onHost(ctx, "ip", "link", "set", nic.Tap, "netns", strconv.Itoa(l.net.threadID))
		}
		if err == nil {
			err = l.net.ip(ctx, "link set "+nic.Tap+" master "+vm.config.Bridge+" up")
		}
	}
	if err == nil {
		_, err = virsh(ctx, v.uri, "resume", uuid)
	}
	return err
}

// copyConsole adds a serial port's output to p's log, and ends p when the machine ends.
func copyConsole(ctx context.Context, socket string, p *process) error {
	log, err := continueLog(p.logPath)
	if err != nil {
		return err
	}
	console, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return errors.Join(err, log.Close())
	}
	go func() {
		_, err := io.Copy(log, console)
		// Whatever went wrong, the end of p reports it.
		_ = errors.Join(err, log.Close(), console.Close(), p.cmd.Process.Kill())
	}()
	return nil
}

// destroyDomains ends machines whether or not libvirt answers. A daemon that was restarted
// has forgotten to, and one that is down leaves its QEMUs running.
func destroyDomains(uri string, uuids []string) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), stopLimit/2)
	defer cancel()
	for _, uuid := range uuids {
		_, _ = virsh(ctx, uri, "destroy", uuid)       // Most often it is gone already.
		processes, _ := filepath.Glob("/proc/[0-9]*") // The pattern is sound.
		for _, dir := range processes {
			runsIt := func() bool {
				line, _ := os.ReadFile(dir + "/cmdline") // A process that has ended has none.
				return bytes.Contains(line, []byte("\x00-uuid\x00"+uuid+"\x00"))
			}
			if pid, _ := strconv.Atoi(filepath.Base(dir)); runsIt() {
				err = errors.Join(err, stop(pid, runsIt))
			}
		}
	}
	return err
}
