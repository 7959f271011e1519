package lab

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"strings"
)

// Role is a machine's part in its cluster.
type Role string

// The roles that `rackwake status` reports.
const (
	Controller Role = "controller"
	Worker     Role = "worker"
)

// State is how far a machine has come.
type State string

// A diskless machine goes from Armed to Claimed, where a worker waits for its token.
const (
	Armed      State = "armed"
	Installing State = "installing"
	Installed  State = "installed"
	Claimed    State = "claimed"
	Ready      State = "ready"
)

// Machine is a row of `rackwake status --json`.
type Machine struct {
	Name    string `json:"name"`
	Cluster string `json:"cluster"`
	Role    Role   `json:"role"`
	MAC     string `json:"mac"`
	IP      string `json:"ip"`
	State   State  `json:"state"`
	Step    string `json:"step"`
	Problem string `json:"problem"`
	Message string `json:"message"`
}

// VM describes a virtual machine that the server will take for m.
func (m Machine) VM(firmware Firmware, accel Accelerator) (VMConfig, error) {
	mac, err := net.ParseMAC(m.MAC)
	if err != nil {
		return VMConfig{}, fmt.Errorf("%s: %w", m.Name, err)
	}
	return VMConfig{Name: m.Name, MAC: mac, Firmware: firmware, Accelerator: accel}, nil
}

// Status returns every machine of the site.
func (s *Server) Status(ctx context.Context) ([]Machine, error) {
	output, err := s.Run(ctx, "status", "--json")
	if err != nil {
		return nil, err
	}
	var machines []Machine
	if err := json.Unmarshal(output, &machines); err != nil {
		return nil, fmt.Errorf("reading rackwake status: %w", err)
	}
	return machines, nil
}

// AwaitState waits until all the named machines are in the given state at once.
func (s *Server) AwaitState(ctx context.Context, state State, names ...string) error {
	what := fmt.Sprintf("%s to be %s", strings.Join(names, ", "), state)
	return s.lab.Until(ctx, what, func() (bool, error) {
		machines, err := s.Status(ctx)
		if err != nil {
			return false, err
		}
		for _, name := range names {
			i := slices.IndexFunc(machines, func(m Machine) bool { return m.Name == name })
			if i < 0 {
				return false, fmt.Errorf("the site lists no machine %s", name)
			}
			if machines[i].State != state {
				return false, nil
			}
		}
		return true, nil
	})
}
