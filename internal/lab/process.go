package lab

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// process is a program that runs for as long as the lab does.
type process struct {
	name    string
	logPath string
	cmd     *exec.Cmd
	exited  chan struct{}
	stopped bool // its end was asked for, and is no fault

	// Cleaning a whole console at each look would take time from the machines.
	cleanLines string
	cleanedTo  int // the bytes of the log that cleanLines stands for
}

// spawn starts cmd in ns. Its stderr goes to a log, and so does its stdout
// unless cmd sends that elsewhere. A program that is started again under its
// name goes on with its log.
func (l *Lab) spawn(ns *namespace, name string, cmd *exec.Cmd) (*process, error) {
	p := &process{name: name, logPath: filepath.Join(l.logDir, name+".log"), cmd: cmd, exited: make(chan struct{})}
	open := createLog
	if slices.ContainsFunc(l.processes, func(earlier *process) bool { return earlier.name == name }) {
		open = continueLog
	}
	log, err := open(p.logPath)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }() // Only the child writes, through its own copy.
	cmd.Stderr = log
	if cmd.Stdout == nil {
		cmd.Stdout = log
	}
	if err := ns.start(cmd); err != nil {
		return nil, fmt.Errorf("starting %s: %w", name, err)
	}
	go func() {
		_ = cmd.Wait() // The outcome stays in cmd.ProcessState.
		close(p.exited)
	}()
	l.processes = slices.DeleteFunc(l.processes, func(earlier *process) bool { return earlier.name == name && earlier.stopped })
	l.processes = append(l.processes, p)
	return p, nil
}

func (p *process) kill() {
	p.stopped = true
	_ = p.cmd.Process.Kill() // It fails only if the process has ended already.
	<-p.exited
}

// fault reports an end that nobody asked for.
func (p *process) fault() error {
	if p.stopped {
		return nil
	}
	select {
	case <-p.exited:
		log, _ := p.readLog() // The exit is worth reporting even without it.
		return fmt.Errorf("%s ended early (%s): %s", p.name, p.cmd.ProcessState, lastLines(log, 3))
	default:
		return nil
	}
}

// terminalCodes matches what firmware and systemd send to steer a terminal.
var terminalCodes = regexp.MustCompile(`\x1b\[[0-?]*[ -/]*[@-~]|\x1b[^\[]|[\x00-\x08\x0b-\x1f]`)

// readLog returns a log as plain text, which is safe to print.
func (p *process) readLog() (string, error) {
	raw, err := os.ReadFile(p.logPath)
	if err != nil {
		return "", err
	}
	fresh := raw[min(p.cleanedTo, len(raw)):]
	end := bytes.LastIndexByte(fresh, '\n') + 1
	p.cleanLines += string(terminalCodes.ReplaceAll(fresh[:end], nil))
	p.cleanedTo += end
	return p.cleanLines + string(terminalCodes.ReplaceAll(fresh[end:], nil)), nil
}

func lastLines(text string, n int) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}
