package bmc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/rackwake/rackwake/internal/site"
)

// An override is the part of a system's Boot that chooses its next boot.
type override struct {
	Enabled string `json:"BootSourceOverrideEnabled,omitempty"`
	Target  string `json:"BootSourceOverrideTarget,omitempty"`
	Mode    string `json:"BootSourceOverrideMode,omitempty"`
}

const once, pxe = "Once", "Pxe"

var (
	redfishModes = map[site.BootMode]string{site.UEFI: "UEFI", site.BIOS: "Legacy"}
	siteModes    = map[string]site.BootMode{"UEFI": site.UEFI, "Legacy": site.BIOS}
)

func (r *redfish) canNetboot(context.Context) error {
	_, _, err := r.bootSettings()
	return err
}

// bootSettings returns the resource that takes the override, and its path. On some
// BMCs that is not the system but its pending settings.
func (r *redfish) bootSettings() (system, string, error) {
	s, err := r.read(r.path)
	if err != nil {
		return s, "", err
	}
	if len(s.Boot.Targets) > 0 && !slices.Contains(s.Boot.Targets, pxe) {
		return s, "", fmt.Errorf("it can boot only %s, not Pxe; turn on network boot in the firmware", r.repeat(s.Boot.Targets...))
	}
	if path := s.Settings.SettingsObject.Path; path != "" {
		if pending, err := r.read(path); err == nil && pending.Boot.Target != "" {
			return pending, path, nil
		}
	}
	return s, r.path, nil
}

// netbootOnce writes the mode only where it would otherwise be wrong. Some BMCs refuse
// any write to it, and on others a write changes the firmware's mode for good.
func (r *redfish) netbootOnce(ctx context.Context) (site.BootMode, error) {
	s, path, err := r.bootSettings()
	if err != nil {
		return "", err
	}
	mode := cmp.Or(redfishModes[r.bmc.BootMode], s.Boot.Mode)
	wrongMode := func() bool { return s.Boot.Mode != "" && mode != "" && s.Boot.Mode != mode }
	// Twice, since some BMCs go back to Legacy when the target is written alone.
	for range 2 {
		change := override{Enabled: once, Target: pxe}
		if wrongMode() {
			change.Mode = mode
		}
		if err := r.patch(path, s.ETag, change); err != nil && wrongMode() {
			return "", fmt.Errorf("from %s to %s: %w; mend boot_mode, or change the mode in the firmware", r.repeat(s.Boot.Mode), r.repeat(mode), err)
		} else if err != nil {
			return "", err
		}
		if s, err = r.readBack(ctx, path); err != nil {
			return "", err
		}
		if !wrongMode() {
			return siteModes[s.Boot.Mode], nil
		}
	}
	return "", fmt.Errorf("it keeps to %s, not %s; mend boot_mode, or change the mode in the firmware", r.repeat(s.Boot.Mode), r.repeat(mode))
}

// readBack waits a little for the override to show, since success may mean only that
// the request was accepted.
func (r *redfish) readBack(ctx context.Context, path string) (system, error) {
	for wait := firstPoll; ; wait *= 2 {
		s, err := r.read(path)
		if err != nil || s.Boot.Enabled == once && s.Boot.Target == pxe {
			return s, err
		}
		if wait > 3*slowestPoll || !pause(ctx, wait) {
			return s, errors.New("it takes the request, but does not show Pxe for one boot; look for a pending job or a lock in the BMC")
		}
	}
}

// patch tries the ETag as it was given, then as a strong one, then not at all: some
// BMCs demand it, and some refuse their own.
func (r *redfish) patch(path, etag string, change override) error {
	var err error
	for _, match := range slices.Compact([]string{etag, strings.TrimPrefix(etag, "W/"), ""}) {
		headers := map[string]string{}
		if match != "" {
			headers["If-Match"] = match
		}
		var reply *http.Response
		if reply, err = r.client.PatchWithHeaders(path, map[string]override{"Boot": change}, headers); err == nil {
			return reply.Body.Close()
		} else if httpStatus(err) != http.StatusPreconditionFailed {
			break
		}
	}
	return r.explain(err)
}
