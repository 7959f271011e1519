package lab

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

// workDir is a temporary folder that does not outlast this process. A janitor
// waits on a pipe, and removes the folder when the pipe closes, which the kernel
// sees to however the process ends.
type workDir struct {
	path   string
	remove func() error
}

// The second try is for a file that a dying process made during the first.
const janitorScript = `read -r _; rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }`

func newWorkDir(parent, prefix string) (*workDir, error) {
	path, err := os.MkdirTemp(parent, prefix)
	if err != nil {
		return nil, err
	}
	janitor := exec.Command("sh", "-c", janitorScript, "janitor", path)
	// Its own session keeps it clear of signals to our process group.
	janitor.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	var pipe io.Closer
	if pipe, err = janitor.StdinPipe(); err == nil {
		err = janitor.Start()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("starting the lab's janitor: %w", err), os.Remove(path))
	}
	return &workDir{path: path, remove: sync.OnceValue(func() error {
		if err := errors.Join(pipe.Close(), janitor.Wait()); err != nil {
			return fmt.Errorf("removing %s: %w", path, err)
		}
		return nil
	})}, nil
}
