package terraform

import (
	"errors"
	"strings"

	"github.com/zclconf/go-cty/cty"
)

// A derivation gives lines back to a result that a library computed without them.
// A text that was also among the inputs keeps the line where it was written.
type derivation struct {
	*File
	line    int
	private bool
	// texts has the inputs' texts, in order, for as long as they are not taken.
	texts map[string][]*value
}

func (f *File) derive(line int, result cty.Value, inputs ...*value) (*value, error) {
	d := derivation{File: f, line: line, texts: map[string][]*value{}}
	for _, input := range inputs {
		d.private = d.private || input.private
		d.collect(input)
	}
	v, err := d.wrap(result, 0)
	if err != nil || !v.isText() || v.origin != nil || len(inputs) == 0 || inputs[0].origin == nil {
		return v, err
	}
	// A file's text that was trimmed, or had words replaced, is still that file's.
	made, origin := *v, *inputs[0].origin
	if before, _, found := strings.Cut(inputs[0].AsString(), v.AsString()); found {
		origin.Offset += strings.Count(before, "\n")
	}
	made.origin = &origin
	return &made, nil
}

func (d derivation) collect(v *value) {
	if v.isText() {
		d.texts[v.AsString()] = append(d.texts[v.AsString()], v)
	}
	for i, item := range v.items {
		if v.keys != nil {
			d.collect(v.keys[i])
		}
		d.collect(item)
	}
}

func (d derivation) wrap(v cty.Value, depth int) (*value, error) {
	switch err := d.spend(1, 0); {
	case err != nil:
		return nil, err
	case depth > maxDepth:
		return nil, errDeep
	case !v.IsKnown():
		return nil, errors.New("this has no value; check it for null")
	case v.IsNull() || !v.CanIterateElements():
		return d.leaf(v), checkNumber(v)
	}
	var keys, items []*value
	line := 0
	for key, element := range v.Elements() {
		if v.Type().IsObjectType() || v.Type().IsMapType() {
			keys = append(keys, d.leaf(key))
		}
		item, err := d.wrap(element, depth+1)
		if err != nil {
			return nil, err
		}
		if items = append(items, item); line == 0 || item.line < line {
			line = item.line
		}
	}
	if line == 0 {
		line = d.line
	}
	return collection(line, v, keys, items), nil
}

func (d derivation) leaf(v cty.Value) *value {
	leaf := scalar(d.line, v)
	if leaf.isText() {
		if same := d.texts[v.AsString()]; same != nil {
			if len(same) > 1 {
				d.texts[v.AsString()] = same[1:]
			}
			return same[0]
		}
		leaf.private = leaf.private || d.private
	}
	return leaf
}
