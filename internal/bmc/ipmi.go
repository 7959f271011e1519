package bmc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/bougou/go-ipmi/pkg/client"
	"github.com/bougou/go-ipmi/pkg/command/chassis"
	"github.com/bougou/go-ipmi/pkg/types"

	"github.com/rackwake/rackwake/internal/site"
)

// ipmi is a session of IPMI 2.0.
type ipmi struct {
	client *client.Client
	mode   site.BootMode
}

const (
	ipmiPatience = 2 * time.Second
	ipmiRetries  = 3
)

func connectIPMI(ctx context.Context, t Target) (controller, error) {
	const longestName, longestPassword = 16, 20
	if len(t.bmc.Username) > longestName || len(*t.password) > longestPassword {
		return nil, fmt.Errorf("IPMI allows a user's name %d bytes and a password %d; shorten it, or use redfish://", longestName, longestPassword)
	}
	host := t.bmc.Host
	if strings.Contains(host, ":") {
		host = "[" + host + "]" // the library only appends the port
	}
	c, err := client.NewClient(host, t.bmc.Port, t.bmc.Username, *t.password)
	if err != nil {
		return nil, err
	}
	// Left to itself, the library goes on to suites that neither sign nor encrypt.
	c.WithCipherSuiteID(types.CipherSuiteID17, types.CipherSuiteID3).
		WithMaxPrivilegeLevel(types.PrivilegeLevelOperator).WithTimeout(ipmiPatience).WithRetry(ipmiRetries)
	// IPMI cannot say which mode a machine boots in.
	session := &ipmi{c, cmp.Or(t.bmc.BootMode, site.UEFI)}
	if err := c.Connect(ctx); err != nil {
		return nil, session.abandon(ctx, t, err)
	}
	return session, nil
}

// abandon clears up after a failed login, and says why it failed. The library gives
// that only as text.
func (s *ipmi) abandon(ctx context.Context, t Target, err error) error {
	says := func(part string) bool { return strings.Contains(strings.ToLower(err.Error()), strings.ToLower(part)) }
	if says("SetSessionPrivilegeLevel") {
		s.close()
		return fmt.Errorf("it does not let %s operate the machine; give that user the role Operator", t.bmc.Username)
	}
	late := ctx.Err() != nil
	ended, cancel := context.WithCancel(ctx)
	cancel()
	_ = s.client.Close(ended) // there is no session to end, only a socket
	switch {
	case says("resolve addr"):
		return t.errName()
	case says(client.ErrRAKPAuthentication.Error()), says("unauthorized name"):
		return t.errLogin()
	case late, says("Get Channel Authentication Capabilities") && says("IPMI LAN:"):
		return fmt.Errorf("%w, and that IPMI over LAN is on", errSilent)
	}
	return fmt.Errorf("it opens no session; allow IPMI 2.0 with cipher suite 17 or 3, for a user with the role Operator (%s)", strings.Join(strings.Fields(err.Error()), " "))
}

func (s *ipmi) state(ctx context.Context) (State, error) {
	status, err := s.client.GetChassisStatus(ctx)
	switch {
	case err != nil:
		return "", explainIPMI(err)
	case status.PowerIsOn:
		return On, nil
	}
	return Off, nil
}

var chassisControls = map[signal]chassis.ChassisControl{
	switchOn:  chassis.ChassisControlPowerUp,
	switchOff: chassis.ChassisControlPowerDown,
	restart:   chassis.ChassisControlPowerCycle,
}

func (s *ipmi) send(ctx context.Context, what signal) error {
	_, err := s.client.ChassisControl(ctx, chassisControls[what])
	return explainIPMI(err)
}

// canNetboot has nothing to ask: IPMI does not list the devices that it can boot.
func (s *ipmi) canNetboot(context.Context) error { return nil }

func (s *ipmi) netbootOnce(ctx context.Context) (site.BootMode, error) {
	// A BMC drops the flags after 60 s without a start, unless it is told not to. Some
	// lack this parameter, and the start follows at once.
	const keepPastTimeout = 1 << 3
	_, _ = s.client.SetSystemBootOptionsParam(ctx, &chassis.SetSystemBootOptionsParamRequest{
		ParamSelector: types.BootOptionParamSelector_BMCBootFlagValidBitClear, ParamData: []byte{keepPastTimeout},
	})
	bootType := types.BIOSBootTypeEFI
	if s.mode == site.BIOS {
		bootType = types.BIOSBootTypeLegacy
	}
	return s.mode, explainIPMI(s.client.SetBootDevice(ctx, types.BootDeviceSelectorForcePXE, bootType, false))
}

// close has time of its own, since a BMC has room for only a few sessions.
func (s *ipmi) close() {
	ctx, cancel := context.WithTimeout(context.Background(), ipmiPatience)
	defer cancel()
	_ = s.client.Close(ctx) // the BMC ends an idle session by itself
}

func explainIPMI(err error) error {
	if refusal, ok := errors.AsType[*types.ResponseError](err); ok {
		return fmt.Errorf("it refuses: %w", refusal)
	} else if err != nil {
		return errors.New("it has stopped answering; see `rackwake power status`, and try again")
	}
	return nil
}
