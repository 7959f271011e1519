package site

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rackwake/rackwake/internal/problem"
)

var beforePassword = regexp.MustCompile(`(?i)^[\w-]*pass[\w-]*[\s:=]`)

// quoteKey quotes an unknown key, without what may be a password: YAML makes a key of
// `password:x` with no space, and of what follows a comma in an address.
func quoteKey(key string) string {
	switch start := beforePassword.FindString(key); {
	case strings.Contains(key, "@"):
		key = "...@..."
	case start != "":
		key = start + "..."
	}
	return problem.Quote(key)
}

// withoutPasswordPieces returns a mapping without the keys that YAML has made of what
// stands between the commas of a password. The last piece, which has the @, stays.
func withoutPasswordPieces(n *yaml.Node) *yaml.Node {
	for last := len(n.Content) - 2; n.Kind == yaml.MappingNode && last >= 0; last -= 2 {
		if !strings.Contains(n.Content[last].Value, "@") {
			continue
		}
		first := last
		for first > 0 && blank(n.Content[first-1]) {
			first -= 2
		}
		n = new(*n) // an alias may name it too
		n.Content, last = slices.Concat(n.Content[:first], n.Content[last:]), first
	}
	return n
}

// unquoted is like one, for a value that may be a password in the wrong place.
func unquoted[T any](d *decoder, f field, parse func(string) (T, error)) T {
	return one(d, f, func(s string) (T, error) {
		value, err := parse(s)
		if err != nil {
			d.errorf(f.value, "%s: %v", f.name, err)
		}
		return value, nil
	})
}
