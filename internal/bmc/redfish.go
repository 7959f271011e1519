package bmc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stmcginnis/gofish"
)

// redfish is one system of a Redfish service. Its requests end with the context that
// it was connected in, which is the only one that gofish takes.
type redfish struct {
	Target
	client *gofish.APIClient
	path   string
}

type link struct {
	Path string `json:"@odata.id"`
}

// A system is what Rackwake reads of a ComputerSystem. gofish's type leaves out the
// allowed boot targets and ActionInfo, and fails on a slip in any other property.
type system struct {
	ETag       string `json:"@odata.etag"`
	PowerState string
	Boot       struct {
		override
		Targets []string `json:"BootSourceOverrideTarget@Redfish.AllowableValues"`
	}
	Settings struct{ SettingsObject link } `json:"@Redfish.Settings"`
	Actions  struct {
		Reset struct {
			Target string   `json:"target"`
			Types  []string `json:"ResetType@Redfish.AllowableValues"`
			Info   string   `json:"@Redfish.ActionInfo"`
		} `json:"#ComputerSystem.Reset"`
	}
}

func connectRedfish(ctx context.Context, t Target) (controller, error) {
	client, err := gofish.ConnectContext(ctx, gofish.ClientConfig{Endpoint: "https://" + t.bmc.Authority(), HTTPClient: t.httpClient()})
	if err != nil {
		return nil, t.explain(err)
	}
	r := &redfish{t, client, t.bmc.System}
	if r.path == "" {
		r.path, err = r.onlySystem()
	}
	return r, err
}

func (r *redfish) onlySystem() (string, error) {
	var systems struct {
		Members []link
		Count   int    `json:"Members@odata.count"`
		More    string `json:"Members@odata.nextLink"`
	}
	if _, err := r.get("/redfish/v1/Systems", &systems); err != nil {
		return "", err
	}
	var paths []string
	for _, member := range systems.Members {
		paths = append(paths, member.Path)
	}
	switch {
	case paths == nil:
		return "", errors.New("it lists no system; give the address of the machine's own BMC")
	case len(paths) > 1 || systems.Count > 1 || systems.More != "":
		return "", fmt.Errorf("it has several systems (%s); add this machine's to the address (%s)", r.repeat(paths...), r.bmc.Place)
	}
	return paths[0], nil
}

// get returns the resource's ETag header.
func (r *redfish) get(path string, into any) (string, error) {
	reply, err := r.client.Get(path)
	if err != nil {
		return "", r.explain(err)
	}
	defer reply.Body.Close()
	return reply.Header.Get("ETag"), r.explain(json.NewDecoder(reply.Body).Decode(into))
}

func (r *redfish) read(path string) (system, error) {
	var s system
	etag, err := r.get(path, &s)
	if etag != "" {
		s.ETag = etag
	}
	return s, err
}

func (r *redfish) state(context.Context) (State, error) {
	s, err := r.read(r.path)
	if err == nil && s.PowerState == "" {
		err = errors.New("it does not say whether the machine is on; check the address, or use ipmi://")
	}
	return State(strings.ToLower(s.PowerState)), err
}

// resetTypes has the best first. PushPowerButton is left out, since it toggles.
var resetTypes = map[signal][]string{
	switchOn:  {"On", "ForceOn"},
	switchOff: {"ForceOff"},
	restart:   {"PowerCycle", "ForceRestart"},
}

func (r *redfish) send(_ context.Context, what signal) error {
	// Read anew, since what is allowed may depend on the power.
	s, err := r.read(r.path)
	if err != nil {
		return err
	}
	reset := s.Actions.Reset
	if reset.Target == "" {
		return errors.New("it offers no Reset action; use ipmi://")
	}
	if reset.Types == nil && reset.Info != "" {
		reset.Types = r.listedResetTypes(reset.Info)
	}
	for _, resetType := range resetTypes[what] {
		if len(reset.Types) == 0 || slices.Contains(reset.Types, resetType) {
			reply, err := r.client.Post(reset.Target, map[string]string{"ResetType": resetType})
			if err != nil {
				return r.explain(err)
			}
			return reply.Body.Close()
		}
	}
	return fmt.Errorf("%w: it allows only %s; use ipmi://", errors.ErrUnsupported, r.repeat(reset.Types...))
}

// listedResetTypes reads an ActionInfo, which is where OpenBMC lists them.
func (r *redfish) listedResetTypes(path string) []string {
	var info struct {
		Parameters []struct {
			Name            string
			AllowableValues []string
		}
	}
	_, _ = r.get(path, &info) // without a list, the action itself says what it refuses
	for _, p := range info.Parameters {
		if p.Name == "ResetType" {
			return p.AllowableValues
		}
	}
	return nil
}

// close has nothing to do: no session is opened, and no connection kept.
func (r *redfish) close() {}
