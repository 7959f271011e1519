package site

import (
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// A shape is what an editor may expect of a value, as JSON Schema. Apart from
// fixed choices, the text of a value is left to check.
type shape struct {
	Dialect     string `json:"$schema,omitempty"`
	Comment     string `json:"$comment,omitempty"`
	Description string `json:"description,omitempty"`

	Ref      string   `json:"$ref,omitempty"`
	AnyOf    []shape  `json:"anyOf,omitempty"`
	Type     []string `json:"type,omitempty"`
	Enum     []any    `json:"enum,omitempty"`
	Examples []string `json:"examples,omitempty"`
	Pattern  string   `json:"pattern,omitempty"`
	Minimum  *int     `json:"minimum,omitempty"`
	Maximum  *int     `json:"maximum,omitempty"`

	Items    *shape `json:"items,omitempty"`
	MaxItems *int   `json:"maxItems,omitempty"`

	Required          []string         `json:"required,omitempty"`
	Properties        map[string]shape `json:"properties,omitempty"`
	PatternProperties map[string]shape `json:"patternProperties,omitempty"`
	// Others is a shape, or false.
	Others        any  `json:"additionalProperties,omitempty"`
	MaxProperties *int `json:"maxProperties,omitempty"`

	// DoNotSuggest is yaml-language-server's own keyword.
	DoNotSuggest bool             `json:"doNotSuggest,omitempty"`
	Definitions  map[string]shape `json:"definitions,omitempty"`
}

var (
	// An editor takes 1.10 and true for a number and a boolean; the decoder takes the text.
	scalar  = shape{Type: []string{"string", "number", "boolean"}}
	scalars = listOf(scalar)
	boolean = shape{AnyOf: []shape{{Type: []string{"boolean"}}, anyCase(slices.Values(slices.Concat(trueWords, falseWords))), upTo(1)}}
	anyMap  = shape{Type: []string{"object"}}
	// nothing is what blank reports.
	nothing = shape{Type: []string{"null", "string", "array", "object"}, Pattern: `^\s*$`, MaxItems: new(0), MaxProperties: new(0), DoNotSuggest: true}
)

// defined stands for one of a schema's definitions.
func defined(name string) shape {
	return shape{Ref: "#/definitions/" + name}
}

// or returns a shape that takes either. An editor explains a value that fits neither
// by the first that comes near.
func (s shape) or(other shape) shape {
	flat := func(s shape) []shape {
		if s.AnyOf != nil {
			return s.AnyOf
		}
		return []shape{s}
	}
	return shape{AnyOf: slices.Concat(flat(s), flat(other))}
}

func (s shape) orBlank() shape {
	return s.or(defined("blank"))
}

// listOf is what list reads: a list, or a single item.
func listOf(item shape) shape {
	return shape{Type: []string{"array"}, Items: new(item.orBlank())}.or(item)
}

// byMachine is a mapping from machines' names.
func byMachine(value shape) shape {
	return shape{Type: anyMap.Type, Others: value.orBlank()}
}

// upTo is a whole number from 0. Unlike an enum, it is not offered.
func upTo(most int) shape {
	return shape{Type: []string{"integer"}, Minimum: new(0), Maximum: &most}
}

// like is any text, with some that an editor offers.
func like(examples ...string) shape {
	return shape{Type: []string{"string", "number"}, Examples: examples}
}

// enum is one of some words, in any case.
func enum[T ~string](words ...T) shape {
	var offered shape
	var texts []string
	for _, word := range words {
		offered.Enum, texts = append(offered.Enum, word), append(texts, string(word))
	}
	return offered.or(anyCase(slices.Values(texts)))
}

// enumOf offers the values of a table of spellings, and takes any of its keys.
func enumOf[T ~string](spellings map[string]T) shape {
	offered := enum(slices.Compact(slices.Sorted(maps.Values(spellings)))...).AnyOf[0]
	return offered.or(anyCase(maps.Keys(spellings)))
}

var letter = regexp.MustCompile(`[a-z]`)

// anyCase spells out both cases, since JSON Schema's patterns take no flags.
func anyCase(words iter.Seq[string]) shape {
	pattern := letter.ReplaceAllStringFunc(strings.Join(slices.Sorted(words), "|"), func(l string) string {
		return "[" + l + strings.ToUpper(l) + "]"
	})
	return shape{Type: []string{"string"}, Pattern: "^(" + pattern + ")$"}
}

// mapping is the shape of what k decodes.
func (k keys[T]) mapping(required ...string) shape {
	// For the validators that do not merge before they look.
	merge := map[string]shape{"^<<$": {DoNotSuggest: true}}
	s := shape{Type: anyMap.Type, Required: required, Properties: map[string]shape{}, PatternProperties: merge, Others: false}
	for name, key := range k {
		property := key.shape.orBlank()
		property.Description = key.help
		s.Properties[name] = property
	}
	return s
}

// without returns a mapping's shape less one key.
func (s shape) without(name string) shape {
	s.Properties = maps.Clone(s.Properties)
	delete(s.Properties, name)
	return s
}
