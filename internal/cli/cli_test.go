package cli_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/rackwake/rackwake/internal/cli"
)

// TestMain puts rackwake on the PATH, for the scripts and for the other tests.
func TestMain(m *testing.M) {
	main := func() { os.Exit(cli.Main(os.Args, os.Stdin, os.Stdout, os.Stderr)) }
	testscript.Main(sparing{m}, map[string]func(){"rackwake": main, "matchbox": main})
}

// sparing keeps the race detector, which makes a command six times slower, for those that start
// goroutines. The others go to the plain build, if `make test-unit` names one.
type sparing struct{ *testing.M }

const dispatch = `#!/bin/sh
case "$*" in
serve* | matchbox* | doctor* | wait* | *power* | *--watch*) exec '%s' "$@" ;;
esac
exec '%s' "$@"
`

func (m sparing) Run() int {
	if plain := os.Getenv("RACKWAKE_TEST_PLAIN"); plain != "" {
		raced, err := exec.LookPath("rackwake")
		dir := filepath.Join(filepath.Dir(raced), "first") // testscript removes it with its own
		if err == nil {
			err = errors.Join(os.Mkdir(dir, 0o755), os.WriteFile(filepath.Join(dir, "rackwake"), fmt.Appendf(nil, dispatch, raced, plain), 0o755),
				os.Setenv("PATH", dir+":"+os.Getenv("PATH")))
		}
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			return 1
		}
	}
	return m.M.Run()
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata/script", RequireExplicitExec: true, Setup: func(env *testscript.Env) error {
		env.Setenv("GORACE", "atexit_sleep_ms=0")
		return nil
	}})
}
