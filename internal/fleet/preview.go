package fleet

import (
	"cmp"
	"errors"
	"strings"

	"github.com/rackwake/rackwake/internal/groups"
	"github.com/rackwake/rackwake/internal/mac"
)

// QueryFor returns the request that a person means by a MAC, or by labels as in
// mac=52-54-00-a1-9c-ae&os=installed. It reports whether word is either.
func QueryFor(word string) (groups.Query, bool) {
	if nic, err := mac.Parse(strings.TrimSpace(word)); err == nil {
		word = "mac=" + nic.Hyphens()
	}
	return groups.ParseQuery(word), strings.Contains(word, "=")
}

// ExplainMatch says what a request would get from its group, and why.
func ExplainMatch(m *groups.Match, q groups.Query) []Fact {
	var out facts
	out.add("group", "%s, since no cluster file lists this machine", m.File())
	out.add("matched by", "%s", cmp.Or(groups.Labels(m.Group.Selector).Encode(), "nothing: it has no selector, and no other group matches"))
	out.add("profile", "%s", m.Group.Profile)
	for _, kind := range groups.Kinds {
		if text, err := m.Answer(kind, q); err == nil {
			out.add("/"+string(kind), "%d bytes", len(text))
		} else if !errors.Is(err, groups.ErrNotFound) {
			out.add("/"+string(kind), "%v", err)
		}
	}
	out.add("state", "none: a group's machine boots its profile every time")
	return out
}
