package terraform

import (
	"errors"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"go.yaml.in/yaml/v3"

	"github.com/rackwake/rackwake/internal/problem"
	"github.com/rackwake/rackwake/internal/yamldoc"
)

// toYAML calls visit with each node that it makes.
func toYAML(v *value, visit func(*value, *yaml.Node)) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Line: v.line}
	switch {
	case v.IsNull():
		n.Tag, n.Value = "!!null", "null"
	case v.isText():
		n.Tag, n.Style, n.Value = "!!str", yaml.DoubleQuotedStyle, v.AsString()
	case v.Type() == cty.Bool:
		n.Tag, n.Value = "!!bool", strconv.FormatBool(v.True())
	case v.Type() == cty.Number:
		n.Value = v.AsBigFloat().Text('f', -1)
	case v.isMap():
		n.Kind = yaml.MappingNode
	default:
		n.Kind = yaml.SequenceNode
	}
	for i, item := range v.items {
		if v.isMap() {
			n.Content = append(n.Content, toYAML(v.keys[i], visit))
		}
		n.Content = append(n.Content, toYAML(item, visit))
	}
	visit(v, n)
	return n
}

// tree returns an argument's value for a reader who may quote it in an error. So a
// private key passes only inside Butane.
func (f *File) tree(v *value) (*yaml.Node, error) {
	var err error
	root := toYAML(v, func(v *value, n *yaml.Node) {
		if v.origin != nil {
			f.Origins[n] = *v.origin
		}
		if v.private && v.isText() && !strings.Contains(n.Value, "variant") {
			err = f.place(errors.New("this is a private key, and anyone on the network can read a config; give the public one, from the .pub file"),
				problem.Place{File: f.name, Line: v.line})
		}
	})
	return root, err
}

func yamlEncode(c call) (*value, error) {
	_, bytes := encodeCost(c.args)
	if err := c.spend(c.args[0].nodes, bytes); err != nil {
		return nil, err
	}
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(toYAML(c.args[0], func(*value, *yaml.Node) {})), encoder.Close()); err != nil {
		return nil, hide(err, c.args[0].private)
	}
	v := text(c.line, out.String())
	v.private = c.args[0].private
	return v, nil
}

func yamlDecode(c call) (*value, error) {
	source := c.args[0]
	raw := []byte(source.AsString())
	if err := c.spend(countWords(raw)/4, len(raw)); err != nil {
		return nil, err
	}
	root, problems := yamldoc.Parse(c.name, raw)
	if problems.Failed() {
		p := problems[0]
		if source.origin == nil {
			return nil, errors.New(p.Message)
		}
		p.Place = problem.Place{File: source.origin.File, Line: source.origin.Offset + p.Line}
		return nil, &fault{Problem: p}
	}
	return c.fromYAML(root, 0)
}

func (c call) fromYAML(n *yaml.Node, depth int) (*value, error) {
	if err := c.spend(1, len(n.Value)); err != nil {
		return nil, err
	}
	if depth > maxDepth {
		return nil, errDeep
	}
	parts := make([]*value, len(n.Content))
	for i, child := range n.Content {
		var err error
		if parts[i], err = c.fromYAML(child, depth+1); err != nil {
			return nil, err
		}
	}
	switch n.Kind {
	case yaml.SequenceNode:
		return tuple(c.line, parts), nil
	case yaml.MappingNode:
		return c.fromMapping(n, parts)
	default:
		return c.fromScalar(n), nil
	}
}

func (c call) fromMapping(n *yaml.Node, parts []*value) (*value, error) {
	var keys, items, merged []*value
	taken := map[string]bool{}
	for i := 0; i < len(parts); i += 2 {
		switch key, item := text(c.line, n.Content[i].Value), parts[i+1]; {
		case n.Content[i].Tag == "!!merge" && item.isList():
			merged = append(merged, item.items...)
		case n.Content[i].Tag == "!!merge":
			merged = append(merged, item)
		case taken[key.AsString()]:
			return nil, final("line %d of the YAML gives a key again; keep one", n.Content[i].Line)
		default:
			taken[key.AsString()], keys, items = true, append(keys, key), append(items, item)
		}
	}
	for _, other := range merged {
		for i, key := range other.keys {
			if !taken[key.AsString()] {
				taken[key.AsString()], keys, items = true, append(keys, key), append(items, other.items[i])
			}
		}
	}
	return gather(c.line, keys, items, false)
}

// fromScalar keeps as text any number that would not be written the same way again,
// such as a MAC without colons.
func (c call) fromScalar(n *yaml.Node) *value {
	if i, err := strconv.Atoi(n.Value); err == nil && n.Tag == "!!int" && strconv.Itoa(i) == n.Value {
		return number(c.line, i)
	}
	switch n.Tag {
	case "!!null":
		return scalar(c.line, cty.NullVal(cty.DynamicPseudoType))
	case "!!bool":
		return scalar(c.line, cty.BoolVal(strings.EqualFold(n.Value, "true")))
	}
	return text(c.line, n.Value)
}
