package terraform_test

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

var (
	placed = regexp.MustCompile(`^groups/[\w./]+:\d+: `)
	// HCL would work on a huge number without end, even in a branch that is not taken.
	exponent = regexp.MustCompile(`[eE][+-]?\d{3}`)
)

// FuzzExpression holds our walk of an expression to HCL's own, where that needs no
// function or variable and gives a single value.
func FuzzExpression(f *testing.F) {
	for _, seed := range []string{
		`"a${1 + 2 * 3}b"`, `{ for i, n in ["a", "b"] : n => i if i > 0 }["b"]`, `[{ a = 1 }][*].a[0]`, `1 < 2 && !false ? -0.5 : 7 % 4`,
		`"%{for n in [1, 2]~} ${n} %{endfor}"`, "<<-E\n  a\n  E", `[1, "a"] == [1, "a"]`, `1 / 0`, `null.a`, `{ a = [] }.a[0]`,
		`format("%02x", local.nodes[0].n)`, `cidrhost("10.0.0.0/24", -2)`, `yamldecode(file("s/b.yaml")).n`, `try(var.typed[1], lookup({}, "a", 1))`,
		`templatefile("list.tftpl", { names = flatten([split(",", "a,b"), range(2)]) })`, `jsondecode(jsonencode(merge({}, { a = toset([1]) })))`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		expr, diags := hclsyntax.ParseExpression([]byte(source+"\n"), "", hcl.InitialPos)
		got := evaluate(using(source))
		if strings.HasPrefix(got, "groups/") && !placed.MatchString(got) {
			t.Fatalf("this has no line: %s", got)
		}
		if diags.HasErrors() || placed.MatchString(got) || exponent.MatchString(source) || strings.Contains(source, "\r") {
			return
		}
		value, diags := expr.Value(nil)
		if diags.HasErrors() || value.IsNull() || !value.IsKnown() || !value.Type().IsPrimitiveType() {
			return
		}
		if want, _ := convert.Convert(value, cty.String); got != want.AsString() {
			t.Errorf("got %s, and HCL %s", strconv.Quote(got), strconv.Quote(want.AsString()))
		}
	})
}
