package yamldoc_test

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"

	. "github.com/rackwake/rackwake/internal/testkit"
	"github.com/rackwake/rackwake/internal/yamldoc"
)

func hasAlias(n *yaml.Node) bool {
	return n.Kind == yaml.AliasNode || slices.ContainsFunc(n.Content, hasAlias)
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{Lab, "", "a: &a [1]\nb: {<<: *a}\n", "&a [*a]", "a: *gone", "a: 1\n---\nb: 2", "---\n---\na: 1", "```\na:\n\tb: 1", "a:\u00a0b\nc: d", "a: !!binary x\n? [b]\n: |\n c"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		root, problems := yamldoc.Parse("f", []byte(text))
		Placed(t, problems, Files{"f": text})
		if (root == nil) != problems.Failed() || root != nil && hasAlias(root) {
			t.Errorf("got the tree %v with %v", root, problems)
		}
	})
}

// FuzzText saves a text in the ways that editors do, and expects the same text back.
func FuzzText(f *testing.F) {
	for _, seed := range []string{Lab, "né: \U0001F600\n", "a\n\xff", "a\x00", "\xff\xfea"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		text, problems := yamldoc.Text("f", []byte(raw))
		Placed(t, problems, Files{"f": raw})
		if !utf8.Valid(text) || slices.Contains(text, 0) {
			t.Fatalf("%q is not text", text)
		}
		windows := strings.ReplaceAll(string(text), "\n", "\r\n")
		utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
		OK(t, err)
		for _, saved := range []string{"\ufeff" + windows, utf16} {
			again, _ := yamldoc.Text("f", []byte(saved))
			Equal(t, "the text", string(again), string(text))
		}
	})
}
