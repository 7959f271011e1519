package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"github.com/rackwake/rackwake/internal/lab"
)

const (
	cluster     = "mercury"
	clusterFile = "groups/" + cluster + ".yaml"
)

// demo is one run, from a server that answers to a cluster that is ready.
type demo struct {
	lab      *lab.Lab
	server   *lab.Server
	accel    lab.Accelerator
	progress *progress
	booted   []string
}

func netboot(ctx context.Context, l *lab.Lab, o options) error {
	version, err := osVersion(filepath.Join(o.site, clusterFile))
	if err != nil {
		return err
	}
	d := &demo{lab: l, progress: newProgress(os.Stdout)}
	d.progress.say("The machines run a stand-in for Fedora CoreOS: Debian with the real Ignition engine.")
	var reason string
	if d.accel, reason = lab.ChooseAccelerator(ctx, o.guest); d.accel != lab.KVM {
		d.progress.say("No usable KVM (%s), so their CPUs are emulated. Allow a few minutes.", reason)
	}

	d.progress.say("Serving %s with DHCP, TFTP and HTTP on a private network.", clusterFile)
	d.server, err = l.Serve(ctx, lab.ServerConfig{
		Binary: o.binary, Site: o.site, Guest: o.guest, OSVersion: version, DHCP: lab.DHCPServer,
	})
	if err != nil {
		return err
	}
	stopFollowing, err := d.server.Follow(d.progress.event)
	if err != nil {
		return err
	}
	err = d.bootCluster(ctx)
	if err := errors.Join(err, stopFollowing()); err != nil {
		return err
	}

	table, err := d.server.Run(ctx, "status")
	if err != nil {
		return err
	}
	if err := d.server.Stop(); err != nil {
		return err
	}
	d.progress.say("All %d machines are ready.\n", len(d.booted))
	_, err = os.Stdout.Write(table)
	return err
}

func (d *demo) bootCluster(ctx context.Context) error {
	d.progress.say("The workers start first, and will wait: there is no join token yet.")
	if err := d.powerOn(ctx, lab.Worker); err != nil {
		return err
	}
	if err := d.await(ctx, lab.Claimed); err != nil {
		return err
	}
	d.progress.say("The workers are waiting. Now the controller, which makes up a token and publishes it.")
	if err := d.powerOn(ctx, lab.Controller); err != nil {
		return err
	}
	return d.await(ctx, lab.Ready)
}

// await waits until every machine that is on has reached a state, and the event
// that says so, which can come a moment later, has been shown.
func (d *demo) await(ctx context.Context, state lab.State) error {
	if err := d.server.AwaitState(ctx, state, d.booted...); err != nil {
		return err
	}
	return d.lab.Until(ctx, "the events to catch up", func() (bool, error) {
		return d.progress.shown(string(state)) >= len(d.booted), nil
	})
}

// powerOn boots the cluster's machines of one role, with each firmware in turn.
func (d *demo) powerOn(ctx context.Context, role lab.Role) error {
	machines, err := d.server.Status(ctx)
	if err != nil {
		return err
	}
	firmwares := []lab.Firmware{lab.BIOS, lab.UEFI}
	before := len(d.booted)
	for _, machine := range machines {
		if machine.Cluster != cluster || machine.Role != role {
			continue
		}
		vm, err := machine.VM(firmwares[len(d.booted)%len(firmwares)], d.accel)
		if err != nil {
			return err
		}
		if _, err := d.lab.Boot(ctx, vm); err != nil {
			return err
		}
		d.progress.event(lab.Event{Machine: vm.Name, Kind: "power", Message: fmt.Sprintf("%s, %s", vm.Firmware, vm.MAC)})
		d.booted = append(d.booted, machine.Name)
	}
	if len(d.booted) == before {
		return fmt.Errorf("the server knows no %s of %s: see what `rackwake check` says of %s", role, cluster, clusterFile)
	}
	return nil
}

var osVersionLine = regexp.MustCompile(`(?m)^os_version:\s*["']?([0-9.]+)`)

// osVersion reads the release that the guest has to stand in for.
func osVersion(path string) (string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("%w; run the demo from the repository's root, or give -site", err)
	}
	match := osVersionLine.FindSubmatch(text)
	if match == nil {
		return "", fmt.Errorf("%s: there is no os_version line; add one", path)
	}
	return string(match[1]), nil
}
