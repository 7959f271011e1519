package terraform

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/rackwake/rackwake/internal/problem"
)

func (s *scope) lookup(name string) *value {
	for ; s != nil; s = s.outer {
		if s.word == name {
			return s.bound
		}
	}
	return nil
}

func (s *scope) reference(steps hcl.Traversal, line int) (*value, error) {
	words := []string{steps.RootName()}
	if v := s.lookup(words[0]); v != nil {
		return s.traverse(v, steps[1:])
	}
	if given := s.lookup(templateVars); given != nil {
		if v := given.get(words[0]); v != nil {
			return s.traverse(v, steps[1:])
		}
		return nil, fmt.Errorf("the template is given no %s; add it to templatefile's map, or write $${ for a ${ that is text", words[0])
	}
	for _, step := range steps[1:] {
		attr, ok := step.(hcl.TraverseAttr)
		if !ok {
			break
		}
		words = append(words, attr.Name)
	}
	if len(words) == 1 {
		return nil, final("%s is not defined; put text in quotes, and write $${ for a ${ that is text", words[0])
	}
	switch name := words[0] + "." + words[1]; {
	case slices.Contains([]string{"path.module", "path.root", "path.cwd"}, name):
		return s.traverse(text(line, "."), steps[2:])
	case s.definitions[name] != nil:
		v, err := s.definitions[name].resolve(name)
		if err != nil {
			return nil, err
		}
		return s.traverse(v, steps[2:])
	case words[0] == "var" || words[0] == "local":
		return nil, final("%s is not defined in this file; %s", name, problem.Suggest(name, maps.Keys(s.definitions), "define it here, or write the value in its place"))
	}
	return nil, final("only Terraform can resolve %s; write the value in its place", strings.Join(words, "."))
}

func (s *scope) traverse(v *value, steps hcl.Traversal) (*value, error) {
	err := s.spend(len(steps), 0)
	for _, step := range steps {
		if err != nil {
			break
		}
		switch step := step.(type) {
		case hcl.TraverseAttr:
			v, err = s.index(v, text(v.line, step.Name))
		case hcl.TraverseIndex:
			if err = checkNumber(step.Key); err == nil {
				v, err = s.index(v, scalar(v.line, step.Key))
			}
		}
	}
	return v, err
}

func (s *scope) index(v, key *value) (*value, error) {
	switch {
	case v.isMap():
		name, err := s.need(key, cty.String)
		if err != nil {
			return nil, err
		}
		if item := v.get(name.AsString()); item != nil {
			return item, nil
		}
		return nil, fmt.Errorf("the map at line %d has no key %s; add it, or use lookup() with a default", v.line, name.quoted())
	case v.isList() && !v.Type().IsSetType():
		i, err := s.whole(key)
		if err != nil {
			return nil, err
		}
		if i < 0 || i >= len(v.items) {
			return nil, fmt.Errorf("the list at line %d has no item %d; it has %d, and they count from 0", v.line, i, len(v.items))
		}
		return v.items[i], nil
	}
	return nil, errors.New("only a list or a map has items; check what stands before the dot or the bracket")
}
