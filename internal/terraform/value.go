package terraform

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/rackwake/rackwake/internal/problem"
)

// privateKey is in the first line of every private key in PEM.
const privateKey = "PRIVATE KEY"

// A value is HCL's, with the line of each of its parts and what a walk of it
// would cost. It does not change once it is returned.
type value struct {
	cty.Value
	line   int
	origin *Origin
	// items are those of a list, a set or a map. A map's are in the order of its keys.
	keys, items []*value

	nodes, bytes, depth, width int
	// private says that it holds a private key, or was made from one.
	private bool
}

type pair struct{ key, item *value }

func scalar(line int, v cty.Value) *value {
	s := &value{Value: v, line: line, nodes: 1}
	if s.isText() {
		s.bytes, s.private = len(v.AsString()), strings.Contains(v.AsString(), privateKey)
	}
	return s
}

func text(line int, s string) *value { return scalar(line, cty.StringVal(s)) }

func number(line, n int) *value { return scalar(line, cty.NumberIntVal(int64(n))) }

func collection(line int, whole cty.Value, keys, items []*value) *value {
	v := &value{Value: whole, line: line, keys: keys, items: items, nodes: 1, width: len(items)}
	for _, part := range slices.Concat(keys, items) {
		// Sharing lets sizes double at each step, so they stop short of overflowing.
		v.nodes, v.bytes = min(v.nodes+part.nodes, math.MaxInt32), min(v.bytes+part.bytes, math.MaxInt32)
		v.depth, v.width = max(v.depth, part.depth+1), max(v.width, part.width)
		v.private = v.private || part.private
	}
	return v
}

func plain(values []*value) []cty.Value {
	all := make([]cty.Value, len(values))
	for i, v := range values {
		all[i] = v.Value
	}
	return all
}

func tuple(line int, items []*value) *value {
	return collection(line, cty.TupleVal(plain(items)), nil, items)
}

// object takes pairs whose keys are distinct texts.
func object(line int, pairs []pair) *value {
	slices.SortFunc(pairs, func(a, b pair) int { return strings.Compare(a.key.AsString(), b.key.AsString()) })
	attrs := make(map[string]cty.Value, len(pairs))
	var keys, items []*value
	for _, p := range pairs {
		attrs[p.key.AsString()] = p.item.Value
		keys, items = append(keys, p.key), append(items, p.item)
	}
	return collection(line, cty.ObjectVal(attrs), keys, items)
}

func (v *value) isText() bool { return !v.IsNull() && v.Type() == cty.String }

func (v *value) isMap() bool {
	return !v.IsNull() && (v.Type().IsObjectType() || v.Type().IsMapType())
}

func (v *value) isList() bool {
	return !v.IsNull() && (v.Type().IsTupleType() || v.Type().IsListType() || v.Type().IsSetType())
}

// key is what a loop gets with an item.
func (v *value) key(i int) *value {
	switch {
	case v.isMap():
		return v.keys[i]
	case v.Type().IsSetType():
		return v.items[i]
	}
	return number(v.items[i].line, i)
}

// get returns a map's item, or nil.
func (v *value) get(key string) *value {
	if i, found := slices.BinarySearchFunc(v.keys, key, func(k *value, key string) int { return strings.Compare(k.AsString(), key) }); found {
		return v.items[i]
	}
	return nil
}

// quoted is a text for a message.
func (v *value) quoted() string {
	if v.private {
		return "that is made from a private key"
	}
	return problem.Quote(v.AsString())
}

func checkNumber(v cty.Value) error {
	const mostBits = 512 // writing out 1e999999999 would take hours
	if v.IsNull() || v.Type() != cty.Number {
		return nil
	}
	if n := v.AsBigFloat(); n.IsInf() || max(n.MantExp(nil), -n.MantExp(nil)) > mostBits {
		return errHuge
	}
	return nil
}

// convert returns v as a type, by Terraform's rules.
func (f *File) convert(v *value, to cty.Type) (*value, error) {
	if to == cty.DynamicPseudoType || to.IsPrimitiveType() && v.Type() == to {
		return v, nil
	}
	// Finding a list's type compares each item with every other.
	const comparisonsPerStep = 100
	if err := f.spend(v.nodes*(1+v.width/comparisonsPerStep), v.bytes); err != nil {
		return nil, err
	}
	if to == cty.Number && v.bytes > maxDepth {
		return nil, errors.New("a number is required; check this value")
	}
	converted, err := convert.Convert(v.Value, to)
	if err != nil {
		return nil, fmt.Errorf("%w; check this value", hide(err, v.private))
	}
	return f.derive(v.line, converted, v)
}

// need is convert for a value that may not be null.
func (f *File) need(v *value, to cty.Type) (*value, error) {
	if v.IsNull() {
		return nil, fmt.Errorf("this is null, and a %s is required; give it a value", to.FriendlyName())
	}
	return f.convert(v, to)
}

func (f *File) whole(v *value) (int, error) {
	n, err := f.need(v, cty.Number)
	if err != nil {
		return 0, err
	}
	if !n.AsBigFloat().IsInt() {
		return 0, errors.New("a whole number is required; round it with floor()")
	}
	i, _ := n.AsBigFloat().Int64() // it saturates
	return int(max(min(i, math.MaxInt32), math.MinInt32)), nil
}

// hide keeps a library's error from quoting a private key.
func hide(err error, private bool) error {
	if private {
		return errors.New("it fails on a value that holds a private key")
	}
	return err
}
