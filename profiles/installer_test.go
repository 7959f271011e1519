package profiles_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	. "github.com/rackwake/rackwake/internal/testkit"
)

const diskSize = 32 << 20

// liveSystem runs the installer's hooks on this host. Its only disks are the loop
// devices that the test made, and its rackwake-call is a stub that keeps each report.
type liveSystem struct {
	t     *testing.T
	dir   string
	disks []string
}

type report struct {
	State   string  `json:"state"`
	Found   *string `json:"found,omitempty"`
	Device  string  `json:"device,omitempty"`
	Message string  `json:"message,omitempty"`
}

// asks is the guard's report on one of these loop devices, which have only a size.
func asks(found string) report {
	return report{State: "installing", Found: &found, Device: fmt.Sprintf(`WWN="" SERIAL="" SIZE="%d"`, diskSize)}
}

func newLiveSystem(t *testing.T) *liveSystem {
	t.Helper()
	for _, tool := range []string{"jq", "losetup", "lsblk", "mkfs.ext4", "sfdisk", "wipefs"} {
		_, err := exec.LookPath(tool)
		Require(t, err)
	}
	m := &liveSystem{t: t, dir: t.TempDir()}
	OK(t, os.Mkdir(filepath.Join(m.dir, "bin"), 0o700))
	OK(t, os.WriteFile(filepath.Join(m.dir, "reports"), nil, 0o600))
	m.answer("exit 0")
	m.stub("udevadm", "exit 0")
	m.stub("journalctl", "exit 0")
	// The host's own disks stay out of sight, and loop devices pass for disks.
	lsblk, _ := exec.LookPath("lsblk")
	m.stub("lsblk", `set -o pipefail; [[ ${!#} == /* ]] || set -- "$@" $TEST_DISKS; `+lsblk+` "$@" | sed 's/"loop"/"disk"/'`)
	return m
}

func (m *liveSystem) stub(name, script string) {
	OK(m.t, os.WriteFile(filepath.Join(m.dir, "bin", name), []byte("#!/bin/bash\n"+script+"\n"), 0o700))
}

// answer says how rackwake-call ends.
func (m *liveSystem) answer(script string) {
	m.stub("rackwake-call", `[[ $* == "POST /v1/report" ]] && cat >>reports || exit 2; `+script)
}

// hook runs one, and reports whether it succeeded.
func (m *liveSystem) hook(name string, env ...string) bool {
	hooks, err := filepath.Abs("_installer")
	OK(m.t, err)
	cmd := exec.CommandContext(m.t.Context(), filepath.Join(hooks, "rackwake-install-hook"), name)
	cmd.Dir, cmd.Stdout, cmd.Stderr = m.dir, m.t.Output(), m.t.Output()
	cmd.Env = append([]string{
		"PATH=" + m.dir + "/bin:" + hooks + ":" + os.Getenv("PATH"), "TEST_DISKS=" + strings.Join(m.disks, " "),
		"RACKWAKE_INSTALLER_CONFIG=config", "RACKWAKE_RUN_DIR=run", "RACKWAKE_DISK_WAIT=0",
	}, env...)
	err = cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		OK(m.t, err)
	}
	return err == nil
}

// guard does what systemd does before the installer, and reports whether that would run.
func (m *liveSystem) guard(disk string) bool {
	OK(m.t, os.WriteFile(filepath.Join(m.dir, "config"), fmt.Appendf(nil, `{"dest-device":%q}`, disk), 0o600))
	passed := m.hook("guard")
	if !passed {
		m.hook("stopped", "SERVICE_RESULT=exit-code")
	}
	return passed
}

func (m *liveSystem) reports() (all []report) {
	text, err := os.ReadFile(filepath.Join(m.dir, "reports"))
	OK(m.t, err)
	for decoder := json.NewDecoder(bytes.NewReader(text)); decoder.More(); {
		decoder.DisallowUnknownFields()
		all = append(all, report{})
		OK(m.t, decoder.Decode(&all[len(all)-1]))
	}
	return all
}

func (m *liveSystem) wantReports(want ...report) {
	m.t.Helper()
	if got := m.reports(); !reflect.DeepEqual(got, want) {
		gotText, _ := json.Marshal(got)
		wantText, _ := json.Marshal(want)
		m.t.Errorf("the server heard %s, want %s", gotText, wantText)
	}
}

// failure returns the message of the only report, which must be a failure.
func (m *liveSystem) failure() string {
	m.t.Helper()
	all := m.reports()
	if len(all) != 1 || all[0].State != "failed" {
		m.t.Fatalf("the server heard %+v, want one failure", all)
	}
	return all[0].Message
}

// loopDisk is a loop device on a file of the test's own.
type loopDisk struct {
	t            *testing.T
	file, device string
}

func (m *liveSystem) addDisk() *loopDisk {
	file := filepath.Join(m.dir, fmt.Sprint("disk", len(m.disks)))
	OK(m.t, os.WriteFile(file, nil, 0o600))
	OK(m.t, os.Truncate(file, diskSize))
	return m.attach(file)
}

func (m *liveSystem) attach(file string, options ...string) *loopDisk {
	output, err := exec.Command("losetup", append(options, "--find", "--show", "--partscan", file)...).CombinedOutput()
	if err != nil {
		Require(m.t, fmt.Errorf("a loop device needs root; run `make test`: %w: %s", err, output))
	}
	d := &loopDisk{t: m.t, file: file, device: strings.TrimSpace(string(output))}
	m.t.Cleanup(func() { d.run("", "losetup", "--detach", d.device) })
	m.disks = append(m.disks, d.device)
	return d
}

func (d *loopDisk) run(stdin, name string, args ...string) {
	cmd := exec.Command(name, args...)
	cmd.Stdin = strings.NewReader(stdin)
	if output, err := cmd.CombinedOutput(); err != nil {
		d.t.Fatalf("%s: %v: %s", name, err, output)
	}
}

// partx tells the kernel of the partitions even if that cannot read the table itself.
func (d *loopDisk) partition(table string) {
	d.run(table, "sfdisk", "--lock", d.device)
	d.run("", "flock", d.device, "partx", "--update", d.device)
}

// The lock keeps udev from taking the partition away for a moment.
func (d *loopDisk) format(partition, label string) {
	d.run("", "flock", d.device, "mkfs.ext4", "-q", "-L", label, d.device+partition)
}

func (d *loopDisk) write(offset int, data string) {
	d.run(data, "dd", "of="+d.device, fmt.Sprint("seek=", offset), "oflag=seek_bytes", "conv=fsync")
}

func (d *loopDisk) sum() [sha256.Size]byte {
	data, err := os.ReadFile(d.device)
	OK(d.t, err)
	return sha256.Sum256(data)
}
