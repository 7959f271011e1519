package terraform

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/rackwake/rackwake/internal/problem"
)

// A definition is a local or a variable. It is evaluated when it is first used.
type definition struct {
	top      *scope
	at       problem.Place
	local    hclsyntax.Expression
	variable *hclsyntax.Body

	started bool
	value   *value
	err     error
}

func (d *definition) resolve(name string) (*value, error) {
	switch {
	case d.value != nil || d.err != nil:
	case d.started:
		return nil, final("%s depends on itself; break the circle", name)
	default:
		if d.started = true; d.variable != nil {
			d.value, d.err = d.byDefault(name)
		} else {
			d.value, d.err = d.top.evalNamed(name, d.local)
		}
		if d.err != nil && !isFinal(d.err) { // Terraform stops at a broken definition, whoever uses it
			d.err = &fault{d.top.place(d.err, d.at).Problem, true}
		}
	}
	return d.value, d.err
}

func (d *definition) byDefault(name string) (*value, error) {
	attrs := d.variable.Attributes
	if attr := attrs["sensitive"]; attr != nil {
		if sensitive, err := d.top.evalAs(attr.Expr, cty.Bool); err != nil {
			return nil, err
		} else if sensitive.True() {
			return nil, final("%s is sensitive, and anyone on the network can read a config; keep it out, or remove `sensitive` if it is no secret", name)
		}
	}
	if attrs["default"] == nil {
		return nil, final("only Terraform can resolve %s, which has no default; give it one, or write the value in its place", name)
	}
	if err := d.top.readOverrides(); err != nil {
		return nil, err
	}
	if file := d.top.overrides[name]; file != "" {
		return nil, final("%s is also set in %s, which only Terraform applies; make that value the default, and remove it there", name, file)
	}
	v, err := d.top.evalNamed(name, attrs["default"].Expr)
	if err != nil || attrs["type"] == nil {
		return v, err
	}
	return d.top.typed(v, attrs["type"].Expr)
}

// typed gives a default its variable's type, which may fill in optional attributes.
func (s *scope) typed(v *value, expr hclsyntax.Expression) (*value, error) {
	if _, quoted := expr.(*hclsyntax.TemplateExpr); quoted { // before Terraform 0.12, a type was only a hint
		return v, nil
	}
	// The library evaluates an optional attribute's default with no budget, so try it here first.
	var err error
	parts := 0
	_ = hclsyntax.VisitAll(expr, func(n hclsyntax.Node) hcl.Diagnostics {
		if c, ok := n.(*hclsyntax.FunctionCallExpr); ok && c.Name == "optional" && len(c.Args) == 2 && err == nil {
			_, err = s.eval(c.Args[1])
			parts++
		}
		return nil
	})
	if err = cmp.Or(err, s.spend(v.nodes*(1+parts), v.bytes)); err != nil {
		return nil, err
	}
	to, defaults, diags := typeexpr.TypeConstraintWithDefaults(expr)
	if diags.HasErrors() {
		return nil, s.place(errors.New(describe(diags[0])), placeOf(expr.Range()))
	}
	if defaults != nil {
		if v, err = s.derive(v.line, defaults.Apply(v.Value), v); err != nil {
			return nil, err
		}
	}
	return s.convert(v, to)
}

// readOverrides finds the variables that Terraform would take from a file beside this
// one. Their defaults are then not what the user runs, and one may name a disk.
func (f *File) readOverrides() error {
	if f.overrides != nil {
		return nil
	}
	entries, err := fs.ReadDir(f.files, path.Dir(f.name))
	if err != nil {
		return final("%v", err)
	}
	overrides := map[string]string{}
	for _, e := range entries {
		if e.Name() != "terraform.tfvars" && !strings.HasSuffix(e.Name(), ".auto.tfvars") || strings.IndexAny(e.Name(), ".#~") == 0 {
			continue
		}
		file := path.Join(path.Dir(f.name), e.Name())
		_, body, problems := parseFile(f.files, file)
		if problems.Failed() {
			return &fault{problems[0], true}
		}
		for name := range body.Attributes {
			overrides["var."+name] = file
		}
	}
	f.overrides = overrides
	return nil
}
