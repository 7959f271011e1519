package cli

import (
	"io"
	"maps"
	"slices"
	"testing"

	"github.com/alecthomas/kong"
)

func model() *kong.Application {
	return newParser(new(commands), io.Discard, io.Discard).Model
}

// argumentsOf returns what a shell would give the program.
func argumentsOf(line string) []string {
	words := shellWords(line)
	words = words[slices.Index(words, "rackwake")+1:]
	if end := slices.IndexFunc(words, func(word string) bool { return word == "|" || word == "<" || word == ">" }); end >= 0 {
		return words[:end]
	}
	return words
}

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	var c commands
	parser, left := newParser(&c, io.Discard, io.Discard), maps.Clone(examples)
	for _, command := range parser.Model.Leaves(true) {
		name := command.Path()
		if delete(left, name); len(examples[name]) == 0 {
			t.Errorf("%s has no example; add one to examples.go", name)
		}
		for _, e := range examples[name] {
			for _, value := range command.Values() {
				value.Set = false // kong remembers the line before
			}
			parsed, err := parser.Parse(argumentsOf(e.line))
			if err == nil && name == "matchbox" {
				_, err = parseMatchbox(c.Matchbox.Args, &env{stdout: io.Discard})
			}
			if err != nil {
				t.Errorf("%s: %v", e.line, err)
			} else if parsed.Selected().Path() != name {
				t.Errorf("%s is no example of %s", e.line, name)
			}
		}
	}
	for name := range left {
		t.Errorf("%s has examples, and is no command", name)
	}
}
