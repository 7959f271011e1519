package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rackwake/rackwake/internal/site"
)

// up is one `rackwake lab up`, inside its holder.
type up struct {
	order
	claim *claim
	start time.Time
	show  func(line string)

	lab    *Lab
	server *Server
	assets string // the folder that it serves
	// behind are the machines that have not reached their goal, and failed those that will not.
	behind, failed []string
}

// failures are the problems in `rackwake status` that end the wait.
var failures = []string{"failed", "disk", "address", "boot", "loop", "broken-file"}

func (u *up) say(format string, args ...any) {
	u.show(fmt.Sprintf("%4.0fs  %s", time.Since(u.start).Seconds(), u.atHome(fmt.Sprintf(format, args...))))
}

// atHome has the server's mends name the user's assets, and not the lab's view of them.
func (u *up) atHome(text string) string {
	return strings.ReplaceAll(text, cmp.Or(u.assets, u.Plan.Dirs.Assets), u.Plan.Dirs.Assets)
}

// boot makes the lab, which lasts for as long as life does.
func (u *up) boot(life context.Context) (result Result) {
	ctx, cancel := context.WithTimeoutCause(life, u.Plan.Timeout, fmt.Errorf("gave up after %s; allow more with --timeout", u.Plan.Timeout))
	defer cancel()
	err := u.buildNetwork(life)
	if err == nil {
		err = u.serve(life)
	}
	if err != nil {
		return Result{Error: err.Error()}
	}
	if err = u.bootMachines(ctx); err == nil {
		err = u.writeKubeconfig(life)
	}
	status, statusErr := u.server.Run(life, "status")
	if result = (Result{Status: u.atHome(string(status)), Running: statusErr == nil}); err != nil || statusErr != nil {
		result.Error, result.Tails = u.atHome(errors.Join(err, statusErr).Error()), u.tails()
	}
	return result
}

func (u *up) buildNetwork(life context.Context) error {
	p := u.Plan
	logs, err := makeLogDir(p.Logs, u.Name, p.Dirs.Data)
	if err != nil {
		return err
	}
	dir, err := newWorkDir(string(u.Registry), filePrefix+string(u.Name)+".")
	if err != nil {
		return err
	}
	first := p.Subnets[0]
	if u.lab, err = open(life, dir, logs, netip.PrefixFrom(first.Server, first.CIDR.Bits())); err != nil {
		return err
	}
	u.say("Lab %s keeps its logs in %s.", u.Name, logs)
	for i, s := range p.Subnets[1:] {
		if err := u.lab.addBridge(life, i+1, netip.PrefixFrom(s.Server, s.CIDR.Bits())); err != nil {
			return err
		}
	}
	if err := u.lab.net.forward(); err != nil && len(p.Subnets) > 1 {
		return fmt.Errorf("routing between the subnets: %w; in a container, make /proc/sys writable", err)
	}
	desk, err := u.lab.addDesk(life, netip.PrefixFrom(p.Desk, first.CIDR.Bits()), first.Server)
	if err != nil {
		return err
	}
	u.claim.Dir, u.claim.DeskThread = dir.path, desk.ns.threadID
	if err := u.claim.save(); err != nil || !p.Uplink {
		return err
	}
	link, err := newUplink(life, resolvConf, p.BMCs)
	if err != nil {
		return err
	}
	return link.connect(life, u.lab, p.Subnets, dnsRelay)
}

func (u *up) serve(ctx context.Context) error {
	p := u.Plan
	program, err := os.Executable()
	if err != nil {
		return err
	}
	s := u.lab.newServer(program)
	if err := p.stageSite(s.SiteDir); err != nil {
		return err
	}
	dirs := site.Dirs{Data: s.SiteDir, Assets: p.Dirs.Assets}
	for _, file := range p.Files {
		if err := addConsole(dirs, file); err != nil {
			u.say("%v", err)
		}
	}
	if u.assets, err = u.lab.stageAssets(p, site.Load(dirs).Releases()); err != nil {
		return err
	}
	s.serve = s.args("serve", "--assets-path", u.assets, "--dhcp", string(DHCPServer), "--dns", "--dns-upstream", dnsRelay.String())
	var cidrs []string
	for i, subnet := range p.Subnets {
		s.serve, cidrs = append(s.serve, "--interface", bridgeName(i)), append(cidrs, subnet.CIDR.String())
	}
	u.say("Serving %s on a private %s.", strings.Join(p.Files, ", "), strings.Join(cidrs, " and "))
	u.server = s
	return s.Start(ctx)
}

func (u *up) bootMachines(ctx context.Context) (err error) {
	p := u.Plan
	if p.StandIn != "" {
		u.say("The machines run a stand-in for Fedora CoreOS: Debian with the real Ignition engine.")
	}
	accel := TCG
	if p.ProbeDir != "" {
		var reason string
		if accel, reason = ChooseAccelerator(ctx, p.ProbeDir); accel != KVM {
			u.say("No usable KVM (%s), so the CPUs are emulated, which is slow.", reason)
		}
	}
	if p.Libvirt != "" {
		u.lab.libvirt = &libvirt{uri: p.Libvirt, announce: func(uuid string) error {
			u.claim.Domains = append(u.claim.Domains, uuid)
			return u.claim.save()
		}}
	}
	stopFollowing, err := u.follow()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stopFollowing(context.WithoutCancel(ctx))) }()

	goals := map[string]State{}
	for _, m := range p.Machines {
		m.VM.Accelerator, m.VM.Segment = accel, &Segment{bridge: bridgeName(m.Subnet)}
		if _, err := u.lab.Boot(ctx, m.VM); err != nil {
			return err
		}
		u.event(Event{Machine: m.VM.Name, Kind: "power", Message: fmt.Sprintf("%s, %s", m.VM.Firmware, m.VM.MAC)})
		if goals[m.VM.Name] = m.Goal; m.Goal != Ready {
			u.say("%s has no controller to give it a token, so it is done once it has claimed its ticket.", m.VM.Name)
		}
	}
	u.behind = slices.Sorted(maps.Keys(goals))
	return u.lab.Until(ctx, "the machines", func() (bool, error) { return u.look(ctx, goals) })
}

func (u *up) event(e Event) { u.say("  %-8s %-10s %s", e.Machine, e.Kind, e.Message) }

// follow shows events as they happen. Its stop shows the last ones, which status can be ahead of.
func (u *up) follow() (stop func(context.Context) error, err error) {
	shown := map[Event]bool{}
	once := func(e Event) {
		if e.Time = e.Time.UTC(); !shown[e] {
			shown[e] = true
			u.event(e)
		}
	}
	stopFollowing, err := u.server.Follow(once)
	return func(ctx context.Context) error {
		err := stopFollowing()
		events, _ := u.server.Events(ctx) // A server that has died is reported as such.
		for _, e := range events {
			once(e)
		}
		return err
	}, err
}

// look reports whether every machine has reached its goal.
func (u *up) look(ctx context.Context, goals map[string]State) (bool, error) {
	rows, err := u.server.Status(ctx)
	if err != nil {
		return false, err
	}
	behind := maps.Clone(goals)
	for _, m := range rows {
		goal, booted := goals[m.Name]
		switch {
		case !booted:
		case slices.Contains(failures, m.Problem):
			u.failed = append(u.failed, m.Name)
			err = errors.Join(err, fmt.Errorf("%s: %s: %s", m.Name, m.Problem, m.Message))
		case m.Problem == "approval":
			// Nobody else is on this network, so the key is the machine's.
			_, refusal := u.server.Run(ctx, "approve", m.Name)
			err = errors.Join(err, refusal)
		case m.State == goal || m.State == Ready:
			delete(behind, m.Name)
		}
	}
	u.behind = slices.Sorted(maps.Keys(behind))
	return len(behind) == 0, err
}

func (u *up) writeKubeconfig(ctx context.Context) error {
	for _, cluster := range u.Plan.Clusters {
		_, err := u.server.Run(ctx, "kubeconfig", cluster, "--by-address", "--output", filepath.Join(u.lab.dir.path, kubeconfigFile))
		if err != nil && !strings.Contains(err.Error(), "has published a kubeconfig") {
			return err
		}
	}
	return nil
}

// tails returns the end of the logs of whoever failed, or else of the machines that are behind.
func (u *up) tails() string {
	names := u.failed
	for _, p := range u.lab.processes {
		if p.fault() != nil || slices.ContainsFunc(u.lab.vms, func(vm *VM) bool { return vm.process == p && vm.fault() != nil }) {
			names = append(names, p.name)
		}
	}
	if names == nil {
		names = u.behind
	}
	return u.lab.logTails(30, func(p *process) bool { return slices.Contains(names, p.name) })
}

func (u *up) close() error {
	if u.lab == nil {
		return nil
	}
	return u.lab.Close()
}
