package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rackwake/rackwake/internal/admin"
	"github.com/rackwake/rackwake/internal/export"
	"github.com/rackwake/rackwake/internal/site"
)

type exportCommand struct {
	Dnsmasq exportDnsmasq `cmd:"" help:"Print the lines with which dnsmasq sends the machines here."`
	Kea     exportKea     `cmd:"" help:"Print the same for Kea, in JSON."`
	ISC     exportISC     `cmd:"" name:"isc" help:"Print the same for ISC dhcpd."`
	Hosts   exportHosts   `cmd:"" help:"Print the machines' lines for /etc/hosts."`
	SSH     exportSSH     `cmd:"" name:"ssh" help:"Print an ssh_config for the machines."`
	Ansible exportAnsible `cmd:"" help:"Print an Ansible inventory, in YAML."`
}

type (
	exportHosts   struct{}
	exportSSH     struct{}
	exportAnsible struct{}
)

func (exportHosts) Run(ctx context.Context, e *env) error {
	return e.exportInventory(ctx, export.Inventory.Hosts, "left out")
}

func (exportSSH) Run(ctx context.Context, e *env) error {
	return e.exportInventory(ctx, export.Inventory.SSH, "going by domain")
}

func (exportAnsible) Run(ctx context.Context, e *env) error {
	return e.exportInventory(ctx, export.Inventory.Ansible, "going by domain")
}

// exportInventory prints a format, and says what became of machines with no address.
func (e *env) exportInventory(ctx context.Context, format func(export.Inventory) *export.Result, fate string) error {
	s, err := e.wholeSite()
	if err != nil {
		return err
	}
	inv, why := export.Inventory{Snapshot: s}, "each gets one with a lease, a claim or an ip in its file"
	if slices.ContainsFunc(s.Machines, func(m *site.Machine) bool { return !m.IP.IsValid() }) {
		if inv.Learned, err = admin.Addresses.Do(ctx, e.server, struct{}{}); err != nil {
			why = "only fixed addresses are known, since " + err.Error()
		}
	}
	var unknown []string
	for _, m := range s.Machines {
		if !inv.Address(m).IsValid() {
			unknown = append(unknown, m.Name)
		}
	}
	result := format(inv)
	if unknown != nil {
		result.Notes = append(result.Notes, fmt.Sprintf("%s, for lack of an address: %s; %s", fate, some(unknown), why))
	}
	return e.printExport(result)
}

// wholeSite refuses a site with errors. What is exported replaces a file that works,
// and must not lack machines.
func (e *env) wholeSite() (*site.Snapshot, error) {
	s := site.Load(e.dirs)
	if errs := s.Problems.Errors(); len(errs) > 0 {
		e.report(errs)
		return nil, fmt.Errorf("nothing was exported, since the site has %s", count(len(errs), "error"))
	}
	if len(s.Machines) == 0 {
		return nil, errors.New("nothing was exported, since no machine is listed; add some to a cluster file in groups/")
	}
	return s, nil
}

func (e *env) printExport(result *export.Result) error {
	for _, note := range result.Notes {
		fmt.Fprintln(e.stderr, "warning:", note)
	}
	_, err := result.WriteTo(e.stdout)
	return err
}
