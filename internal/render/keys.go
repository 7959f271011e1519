package render

import (
	"iter"
	"maps"
	"reflect"
	"strings"

	fcos "github.com/coreos/butane/config/fcos/v1_7"
)

// butaneKeys lists every key of Butane's newest stable schema, for suggestions.
func butaneKeys() iter.Seq[string] {
	keys := map[string]bool{}
	var visit func(reflect.Type)
	visit = func(t reflect.Type) {
		switch t.Kind() {
		case reflect.Pointer, reflect.Slice:
			visit(t.Elem())
		case reflect.Struct:
			for field := range t.Fields() {
				if key, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); key != "" {
					keys[key] = true
				}
				visit(field.Type)
			}
		default:
		}
	}
	visit(reflect.TypeFor[fcos.Config]())
	return maps.Keys(keys)
}
