package terraform_test

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rackwake/rackwake/internal/terraform"
	"github.com/rackwake/rackwake/internal/testkit"
)

// A server evaluates whatever is saved, so no argument may crash it or show a key.
func TestAnyArguments(t *testing.T) {
	names := append(slices.Sorted(maps.Keys(terraform.Functions())), "try", "can")
	const key = `"-----BEGIN PRIVATE KEY-----\nc2VjcmV0"`
	atom := rapid.SampledFrom([]string{
		`null`, `""`, `"a"`, `"%d"`, `"/(/"`, `"s/a.yaml"`, `"10.0.0.0/8"`, `"[null]"`, `0`, `-1`, `1.5`, `1/0`, `0/0`, `1%0`, `true`, key,
		`[]`, `[null]`, `["a", 1]`, `[[], {}]`, `{}`, `{ a = null }`, `{ a = [], b = "" }`, `toset(["a"])`, `tolist(null)`, `tostring(null)`, `var.typed`,
	})
	var expr func(t *rapid.T, depth int) string
	expr = func(t *rapid.T, depth int) string {
		if depth == 0 || depth == 1 && rapid.IntRange(0, 3).Draw(t, "nest") > 0 {
			return atom.Draw(t, "atom")
		}
		args := make([]string, rapid.IntRange(0, 3).Draw(t, "arguments"))
		for i := range args {
			args[i] = expr(t, depth-1)
		}
		return fmt.Sprintf("%s(%s)", rapid.SampledFrom(names).Draw(t, "function"), strings.Join(args, ", "))
	}
	testkit.Property(t, func(t *rapid.T) {
		got := evaluate(using(expr(t, 2)))
		if strings.Contains(strings.ToLower(got), "c2vjcmv0") || strings.Contains(got, "goroutine") {
			t.Fatal(got)
		}
	})
}

func TestEveryFunctionIsDocumented(t *testing.T) {
	doc, err := os.ReadFile("../../docs/typhoon.md")
	if err != nil {
		t.Fatal(err)
	}
	for name := range terraform.Functions() {
		if !strings.Contains(string(doc), "`"+name+"`") {
			t.Errorf("docs/typhoon.md does not list %s", name)
		}
	}
}
