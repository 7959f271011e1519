package lab

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/rackwake/rackwake/internal/site"
	"github.com/rackwake/rackwake/internal/testkit"
)

func TestDownRemovesWhatIsLeft(t *testing.T) {
	r := Registry(t.TempDir())
	testkit.Write(t, site.Dirs{Data: string(r)}, testkit.Files{
		"rackwake-lab-crashed.json": `{"Site": "/site"}`, "rackwake-lab-crashed.1/a.disk0": "",
		"rackwake-lab-no-folder.json":    `{"Site": "/site"}`,
		"rackwake-lab-no-record.2/a.qmp": "",
		"rackwake-lab-damaged.json":      `{"Si`,
		"rackwake-lab-other.json":        `{"Site": "/other"}`, "rackwake-lab-other.3/a.disk0": "",
		"notes.4/mine": "",
	})
	for _, want := range []string{"[crashed damaged no-folder no-record]", "[]"} {
		removed, err := r.Down(Selection{Site: "/site"})
		testkit.OK(t, err)
		testkit.Equal(t, "removed", fmt.Sprint(removed), want)
		testkit.Equal(t, "left", filesIn(t, string(r)), "notes.4/mine rackwake-lab-other.3/a.disk0 rackwake-lab-other.json")
	}
	_, err := r.Down(Selection{All: true})
	testkit.OK(t, err)
	testkit.Equal(t, "left after all", filesIn(t, string(r)), "notes.4/mine")

	_, err = Registry(filepath.Join(string(r), "never-made")).Down(Selection{All: true})
	testkit.OK(t, err)
}

func TestARecordThatCannotBeReadIsStillALab(t *testing.T) {
	r := Registry(t.TempDir())
	testkit.OK(t, os.WriteFile(r.recordPath("a"), []byte(`{"Site": "/site"}`), 0))
	testkit.OK(t, errors.Join(os.Chmod(string(r), 0o755), os.Chmod(filepath.Dir(string(r)), 0o755)))
	failures := make(chan error)
	go onOwnThread(func() {
		_ = unix.Setfsuid(someUser) // Only root needs to, and only root can.
		_, err := r.Down(Selection{Site: "/site"})
		failures <- err
		_, err = r.Desk(Selection{Site: "/site"})
		failures <- err
	})
	for range 2 {
		testkit.Contains(t, fmt.Sprint(<-failures), "permission denied; use sudo")
	}
}

func TestDownEndsOnlyTheLabsOwnMachines(t *testing.T) {
	machine := func(uuid string) (ended func() bool) {
		cmd := exec.CommandContext(t.Context(), "sh", "-c", "echo; read -r _", "qemu", "-uuid", uuid, "-S")
		_, err := cmd.StdinPipe()
		testkit.OK(t, err)
		started, err := cmd.StdoutPipe()
		testkit.OK(t, err)
		testkit.OK(t, cmd.Start())
		t.Cleanup(func() { _ = cmd.Wait() }) // It is meant to be killed.
		_, err = started.Read(make([]byte, 1))
		testkit.OK(t, err)
		return watch(t, cmd.Process.Pid)
	}
	uuid := fmt.Sprint("test-", os.Getpid())
	ours, another := machine(uuid), machine(uuid+"0")
	r := Registry(t.TempDir())
	testkit.Write(t, site.Dirs{Data: string(r)}, testkit.Files{
		"rackwake-lab-a.json": fmt.Sprintf(`{"Site": "/site", "Libvirt": "qemu:///system?socket=%s/gone", "Domains": [%q]}`, r, uuid),
	})
	_, err := r.Down(Selection{Names: []Name{"a"}})
	testkit.OK(t, err)
	testkit.Equal(t, "the lab's machine has ended", ours(), true)
	testkit.Equal(t, "another has ended", another(), false)
}

func filesIn(t *testing.T, dir string) string {
	t.Helper()
	var names []string
	testkit.OK(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	}))
	return strings.Join(names, " ")
}
