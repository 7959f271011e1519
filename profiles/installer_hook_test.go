package profiles_test

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/rackwake/rackwake/internal/testkit"
)

func TestOnlyTheServersYesLetsTheInstallerRun(t *testing.T) {
	asked, failed := asks(""), report{State: "failed", Message: "the log"}
	for name, tt := range map[string]struct {
		answer string
		want   []report
	}{
		"a refusal, which is no failure": {"exit 78", []report{asked}},
		"another 4xx":                    {"exit 1", []report{asked, failed}},
		"a 200 with a body":              {"echo welcome", []report{asked, failed}},
		"a client that is killed":        {"kill -KILL $$", []report{asked, failed}},
	} {
		t.Run(name, func(t *testing.T) {
			m := newLiveSystem(t)
			m.answer(tt.answer)
			m.stub("journalctl", `[[ $1 == --sync ]] || echo "the log"`)
			Equal(t, "the guard lets the installer run", m.guard(m.addDisk().device), false)
			m.wantReports(tt.want...)
		})
	}
}

func TestGuardNeedsADiskInTheInstallersConfig(t *testing.T) {
	for _, config := range []string{"", "{}", "dest-device: sda"} {
		m := newLiveSystem(t)
		OK(t, os.WriteFile(filepath.Join(m.dir, "config"), []byte(config), 0o600))
		Equal(t, "the guard lets the installer run with "+config, m.hook("guard"), false)
		m.wantReports()
	}
}

func TestFinishedInstallRebootsWhateverTheAnswer(t *testing.T) {
	for _, answer := range []string{"exit 0", "exit 1", "exit 78"} {
		m := newLiveSystem(t)
		m.answer(answer)
		Equal(t, "the unit succeeds after "+answer, m.hook("installed") && m.hook("stopped", "SERVICE_RESULT=success"), true)
		m.wantReports(report{State: "installed"})
	}
}

func TestFailedInstallReportsItsReason(t *testing.T) {
	for log, want := range map[string]string{
		"Installing\nRead disk 1 GiB/2 GiB (50%)\n\nError: writing\n\nCaused by:\n    No space\nError: install failed\n": "" +
			"Error: writing\nCaused by:\n    No space\nError: install failed",
		"-x\nRead disk 1 GiB/2 GiB (50%)\n": "-x",
		"":                                  "coreos-installer.service ended with the result signal",
	} {
		m := newLiveSystem(t)
		OK(t, os.WriteFile(filepath.Join(m.dir, "journal"), []byte(log), 0o600))
		m.stub("journalctl", `[[ $1 == --sync ]] || cat journal`)
		m.hook("stopped", "SERVICE_RESULT=signal")
		Equal(t, "the reason", m.failure(), want)
	}
}
