package cli_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rackwake/rackwake/internal/cli"
	. "github.com/rackwake/rackwake/internal/testkit"
)

// offered returns the reply to a shell on one line, without the help.
func offered(t *testing.T, line string) string {
	t.Helper()
	var stdout, stderr strings.Builder
	Equal(t, "status", cli.Main([]string{"rackwake", "__complete", line}, nil, &stdout, &stderr), 0)
	Equal(t, "stderr", stderr.String(), "")
	var words []string
	for line := range strings.Lines(stdout.String()) {
		word, _, _ := strings.Cut(line, "\t")
		words = append(words, strings.Fields(word)...)
	}
	return strings.Join(words, " ")
}

func TestCompletionFollowsTheLine(t *testing.T) {
	dirs := Site(t, Files{
		"groups/lab.yaml":         Lab,
		"groups/huge.yaml":        "workers: [{name: skipped}]\n#" + strings.Repeat("x", 2<<20),
		"groups/unread.yaml":      "workers: [",
		"my site/groups/b.yaml":   "misspelt: 1\nworkers: [{name: '$(touch x)'}, {name: \"a\\e[2J\"}, {name: Other}]",
		"typhoon/groups/a.tfvars": `workers = [{name = "hcl"}]`,
	})
	t.Setenv("RACKWAKE_DATA_PATH", dirs.Data)
	t.Setenv("RACKWAKE_ROLE", "no role")
	t.Setenv("HOME", dirs.Data)
	for line, want := range map[string]string{
		"re":                          "words render reprovision restore",
		"help pow":                    "words power",
		"--state-path status power o": "words off on",
		"nonsense ":                   "words",
		"wait --fa":                   "words --fail-fast",
		"wait --fail-fast --fa":       "words",
		"render --ipxe --gr":          "words",
		"approve --y":                 "words",
		"serve --interface a --inte":  "words --interface",
		"serve --dhcp ":               "words off proxy server",
		"status --role=w":             "words --role= worker",
		"token set --role ":           "words controller worker",
		"completion ":                 "words bash fish zsh",
		"status ":                     "words node1 node2 node3",
		"forget node1 -y  NO":         "words node2 node3",
		"wait --timeout ":             "words",
		"wait --timeout 5m -- ":       "words node1 node2 node3",
		"render node1 --file ":        "words",
		"explain node1 no":            "words",
		"kubeconfig l":                "words lab",
		"kubeconfig -o ":              "files",
		"serve --ca-file=":            "files --ca-file=",
		"restore ":                    "files",
		"status > ":                   "files",
		"init ":                       "dirs",
		"check --data-path ":          "dirs",

		`status --data-path ~/my\ site `:          "words other",
		`--data-path="$HOME/my site" power on 'o`: "words other",
		"status --data-path ~/typhoon ":           "words hcl",
		"status --data-path ~/absent ":            "words",
	} {
		Equal(t, line, offered(t, "rackwake "+line), want)
	}
}

func TestCompletionOfManyMachinesKeepsTheFirstAndTheLast(t *testing.T) {
	many := Workers(600) + "  - {name: zz}\n"
	t.Setenv("RACKWAKE_DATA_PATH", Site(t, Files{"groups/lab.yaml": many}).Data)
	words := strings.Fields(offered(t, "rackwake status "))[1:]
	Equal(t, "choices", len(words), 500)
	Equal(t, "last", words[499], "zz")
}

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
			cmd.Dir, cmd.Env = home, []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "TERM=xterm"}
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
