package cli_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	. "github.com/rackwake/rackwake/internal/testkit"
)

func TestCompletionInShells(t *testing.T) {
	t.Parallel()
	const show = `rackwake() { if [[ $1 == __complete ]]; then command rackwake "$@"; else printf '<%s>' "$@"; echo; fi }`
	for shell, c := range map[string]struct {
		args  []string
		setUp string
	}{
		"bash": {[]string{"--norc"}, "source <(rackwake completion bash)\n" + show},
		"zsh":  {[]string{"-f"}, "autoload compinit; compinit -uD; source <(rackwake completion zsh)\n" + show},
		"fish": {[]string{"--no-config"}, "rackwake completion fish | source\n" +
			`function rackwake; if test $argv[1] = __complete; command rackwake $argv; else; printf '<%s>' $argv; echo; end; end`},
	} {
		t.Run(shell, func(t *testing.T) {
			t.Parallel()
			_, err := exec.LookPath(shell)
			Require(t, err)
			home := Site(t, Files{"groups/lab.yaml": Lab, "set-up": c.setUp + "\n", "my site/groups/b.yaml": "workers: [{name: other}]", "my $(file)": ""}).Data
			cmd := exec.CommandContext(t.Context(), shell, c.args...)
			cmd.Dir, cmd.Env = home, []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "TERM=xterm", "RACKWAKE_ROLE=no role"}
			// Without this, fish starts a job that outlives it.
			OK(t, os.MkdirAll(filepath.Join(home, ".local/share/fish/generated_completions"), 0o700))
			screen := onTerminal(t, cmd, 200, 50)
			screen.press("source ./set-up; rackwake ready\r")
			screen.shows("<ready>")
			for keys, want := range map[string]string{
				"repro\tnode1 node3 n\t--role=w\t--new\t": "<reprovision><node1><node3><node2><--role=worker><--new-cluster>",
				"status --data-path my\t o\t":             "<status><--data-path><my site/?><other>",
				"check --data-path=my\t":                  "<check><--data-path=my site/?>",
				"restore my\\ \\$\t":                      `<restore><my \$\(file\)>`,
				"explain set\t":                           "<explain><set>",
			} {
				screen.press("rackwake " + keys + "\r")
				screen.shows(want)
			}
		})
	}
}
