package terraform

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/rackwake/rackwake/internal/problem"
)

// A call is a function's arguments, at a line.
type call struct {
	*scope
	line int
	args []*value
}

type builtin func(call) (*value, error)

// A cost is the most that a function can do with its arguments, beyond reading them.
type cost func(args []*value) (steps, bytes int)

func (s *scope) call(e *hclsyntax.FunctionCallExpr, line int) (*value, error) {
	if e.Name == "try" || e.Name == "can" {
		return s.attempt(e, line)
	}
	run := s.functions[e.Name]
	if run == nil {
		return nil, final("Rackwake does not evaluate %s(); %s", e.Name, problem.Suggest(e.Name, maps.Keys(s.functions), "write the value in its place"))
	}
	args, err := s.evalAll(e.Args)
	if err != nil {
		return nil, err
	}
	if last := len(args) - 1; e.ExpandFinal {
		if !args[last].isList() {
			return nil, errors.New("only a list can stand before `...`; remove the dots")
		}
		args = slices.Concat(args[:last], args[last].items)
		if err := s.spend(len(args), 0); err != nil {
			return nil, err
		}
	}
	v, err := run(call{s, line, args})
	if _, known := errors.AsType[*fault](err); err != nil && !known {
		err = fmt.Errorf("%s(): %w", e.Name, err)
	}
	return v, err
}

func (s *scope) attempt(e *hclsyntax.FunctionCallExpr, line int) (*value, error) {
	err := fmt.Errorf("%s() has nothing to try; give it an expression", e.Name)
	for _, arg := range e.Args {
		var v *value
		switch v, err = s.eval(arg); {
		case isFinal(err):
			return nil, err
		case e.Name == "can":
			return scalar(line, cty.BoolVal(err == nil)), nil
		case err == nil:
			return v, nil
		}
	}
	return nil, err
}

// taking returns a function that is run with arguments of these types, none of them null.
func taking(run builtin, types ...cty.Type) builtin {
	return func(c call) (*value, error) {
		if len(c.args) != len(types) {
			return nil, fmt.Errorf("it has %d arguments; give it %d", len(c.args), len(types))
		}
		for i, to := range types {
			var err error
			if c.args[i], err = c.need(c.args[i], to); err != nil {
				return nil, err
			}
		}
		return run(c)
	}
}

// library returns one of the functions that Terraform also takes from go-cty.
func library(f function.Function, extra cost) builtin {
	params, rest := f.Params(), f.VarParam()
	return func(c call) (*value, error) {
		if len(c.args) < len(params) || rest == nil && len(c.args) > len(params) {
			return nil, fmt.Errorf("it has %d arguments; give it %d", len(c.args), len(params))
		}
		private := false
		for i, arg := range c.args {
			param := rest
			if i < len(params) {
				param = &params[i]
			}
			if arg.IsNull() && !param.AllowNull {
				return nil, fmt.Errorf("argument %d is null; give it a value", i+1)
			}
			var err error
			if c.args[i], err = c.convert(arg, param.Type); err != nil {
				return nil, err
			}
			if err := c.spend(arg.nodes*(1+arg.depth/4), arg.bytes); err != nil {
				return nil, err
			}
			private = private || arg.private
		}
		if extra != nil {
			if err := c.spend(extra(c.args)); err != nil {
				return nil, err
			}
		}
		result, err := f.Call(plain(c.args))
		if _, crashed := errors.AsType[function.PanicError](err); crashed { // its text is a stack trace
			err = errors.New("it cannot be computed")
		}
		if err != nil {
			return nil, fmt.Errorf("%w; check the arguments", hide(err, private))
		}
		return c.derive(c.line, result, c.args...)
	}
}
