package terraform

import (
	"errors"
	"fmt"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// splatItem names the item of a splat, as no identifier can.
const splatItem = "*"

func (s *scope) loop(e *hclsyntax.ForExpr, line int) (*value, error) {
	over, err := s.eval(e.CollExpr)
	if err != nil {
		return nil, err
	}
	if !over.isList() && !over.isMap() {
		return nil, errors.New("for goes over a list or a map; check what follows `in`")
	}
	var keys, items []*value
	for i, item := range over.items {
		inner := s.with(e.ValVar, item)
		if e.KeyVar != "" {
			inner = inner.with(e.KeyVar, over.key(i))
		}
		if e.CondExpr != nil {
			if wanted, err := inner.evalAs(e.CondExpr, cty.Bool); err != nil {
				return nil, err
			} else if wanted.False() {
				continue
			}
		}
		if e.KeyExpr != nil {
			key, err := inner.evalAs(e.KeyExpr, cty.String)
			if err != nil {
				return nil, err
			}
			keys = append(keys, key)
		}
		result, err := inner.eval(e.ValExpr)
		if err != nil {
			return nil, err
		}
		items = append(items, result)
	}
	if e.KeyExpr == nil {
		return tuple(line, items), nil
	}
	return gather(line, keys, items, e.Group)
}

// gather makes a loop's map. With grouped, each key has a list.
func gather(line int, keys, items []*value, grouped bool) (*value, error) {
	var pairs []pair
	groups := map[string][]*value{}
	for i, key := range keys {
		if groups[key.AsString()] == nil {
			pairs = append(pairs, pair{key, items[i]})
		} else if !grouped {
			return nil, fmt.Errorf("this loop makes the key %s twice; give each item its own", key.quoted())
		}
		groups[key.AsString()] = append(groups[key.AsString()], items[i])
	}
	if grouped {
		for i, p := range pairs {
			pairs[i].item = tuple(line, groups[p.key.AsString()])
		}
	}
	return object(line, pairs), nil
}

func (s *scope) splat(e *hclsyntax.SplatExpr, line int) (*value, error) {
	source, err := s.eval(e.Source)
	if err != nil {
		return nil, err
	}
	items := source.items
	if !source.isList() && !source.IsNull() {
		items = []*value{source}
	}
	results := make([]*value, len(items))
	for i, item := range items {
		if results[i], err = s.with(splatItem, item).eval(e.Each); err != nil {
			return nil, err
		}
	}
	return tuple(line, results), nil
}
