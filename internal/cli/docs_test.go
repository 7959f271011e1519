package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	. "github.com/rackwake/rackwake/internal/testkit"
)

func TestDocsNameEveryCommandAndFlag(t *testing.T) {
	names, _ := filepath.Glob("../../docs/*.md")
	pages, flags := map[string]string{}, map[string][]string{}
	for _, name := range names {
		text, err := os.ReadFile(name)
		OK(t, err)
		page := filepath.Base(name)
		pages[page], flags[page] = string(text), anyFlag.FindAllString(string(text), -1)
	}
	// A row may stand for several, as in `export hosts\|ssh`.
	spelt := func(command string) *regexp.Regexp {
		return regexp.MustCompile("(`|rackwake )" + strings.ReplaceAll(command, " ", ` (\w+\\\|)*`) + `\b`)
	}
	// Several commands take some of serve's flags, which are described once.
	root := model().Node
	serve := root.Children[slices.IndexFunc(root.Children, func(n *kong.Node) bool { return n.Name == "serve" })]
	var check func(command *kong.Node)
	check = func(command *kong.Node) {
		name := command.Path()
		if command.Leaf() && !spelt(name).MatchString(pages["commands.md"]) {
			t.Errorf("docs/commands.md lacks `%s`", name)
		}
		// A flag counts only on a page that speaks of its command.
		first, _, _ := strings.Cut(name, " ")
		said := map[string]bool{"--help": true}
		for page, text := range pages {
			if strings.Contains(text, "`"+first) || strings.Contains(text, "rackwake "+first) {
				for _, word := range flags[page] {
					said[word] = true
				}
			}
		}
		for _, flag := range command.Flags {
			borrowed := command != serve && slices.ContainsFunc(serve.Flags, func(f *kong.Flag) bool { return f.Name == flag.Name && f.Help == flag.Help })
			if !flag.Hidden && !borrowed && !said["--"+flag.Name] && !said["-"+string(flag.Short)] {
				t.Errorf("no page of docs/ has `%s --%s`", command.FullPath(), flag.Name)
			}
		}
		for _, child := range command.Children {
			if !child.Hidden {
				check(child)
			}
		}
	}
	check(root)
}

var anyFlag = regexp.MustCompile(`\B--?\w[\w-]*`)
