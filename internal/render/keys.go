package render

import (
	"iter"
	"maps"
	"reflect"
	"strings"

	fcos "github.com/coreos/butane/config/fcos/v1_7"
)

// A schema is the type of a config, whose fields have their keys in a tag.
type schema struct {
	reflect.Type
	tag string
}

// butaneSchema is Butane's newest stable one.
func butaneSchema() schema {
	return schema{reflect.TypeFor[fcos.Config](), "yaml"}
}

// fields returns what a mapping of this schema, or each in a list of them, may hold.
func (s schema) fields() map[string]schema {
	for s.Kind() == reflect.Pointer || s.Kind() == reflect.Slice {
		s.Type = s.Elem()
	}
	fields := map[string]schema{}
	if s.Kind() != reflect.Struct {
		return fields
	}
	for field := range s.Fields() {
		if key, _, _ := strings.Cut(field.Tag.Get(s.tag), ","); key != "" {
			fields[key] = schema{field.Type, s.tag}
		} else if field.Anonymous {
			maps.Copy(fields, schema{field.Type, s.tag}.fields())
		}
	}
	return fields
}

// keys yields every key at any depth.
func (s schema) keys() iter.Seq[string] {
	keys := map[string]bool{}
	var visit func(schema)
	visit = func(s schema) {
		for key, field := range s.fields() {
			keys[key] = true
			visit(field)
		}
	}
	visit(s)
	return maps.Keys(keys)
}

// keysAt yields the keys of the mapping at a path of a report.
func (s schema) keysAt(path []any) iter.Seq[string] {
	fields := s.fields()
	for _, step := range path {
		if key, isKey := step.(string); isKey && fields[key].Type != nil {
			fields = fields[key].fields()
		}
	}
	return maps.Keys(fields)
}
