package groups

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/rackwake/rackwake/internal/problem"
)

// A Group gives a profile to the requests that have all the labels of its selector.
type Group struct {
	ID       string            `json:"id,omitempty"`
	Name     string            `json:"name,omitempty"`
	Profile  string            `json:"profile,omitempty"`
	Selector map[string]string `json:"selector,omitempty"`
	// Metadata is a JSON object, for templates.
	Metadata json.RawMessage `json:"metadata,omitempty"`
}

// A group is a Group that was read from a file.
type group struct {
	Group
	document
	// order breaks ties between selectors of one size.
	order string
	// values are what templates get, but for the request.
	values map[string]any
}

var groupKeys = []string{"id", "name", "profile", "selector", "metadata"}

// parseGroup returns nil if a problem is an error.
func parseGroup(file string, raw []byte) (*group, problem.List) {
	g := &group{}
	var problems problem.List
	if g.document, problems = decode(file, raw, &g.Group); problems.Failed() {
		return nil, problems
	}
	problems.Add(g.checkKeys("", groupKeys))
	problems.Add(g.checkSelector())
	if g.Profile == "" {
		problems.Warnf(g.place(""), "this group has no profile, so it serves only /metadata; add one")
	}

	if g.Metadata != nil && json.Unmarshal(g.Metadata, &g.values) != nil {
		problems.Errorf(g.place("metadata"), "metadata must be an object; write it as in {\"key\": \"value\"}")
	}
	if g.Metadata = nil; g.values != nil {
		g.Metadata, _ = json.Marshal(g.values) // it was JSON just now
	} else {
		g.values = map[string]any{}
	}

	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(g.Selector)) {
		if strings.EqualFold(key, macLabel) {
			spelled, valid := spellMAC(g.Selector[key])
			if !valid {
				problems.Errorf(g.place("selector."+key), "%s is not a MAC address; write it as in 52:54:00:a1:9c:ae", problem.Quote(g.Selector[key]))
			} else if key != macLabel {
				problems.Warnf(g.place("selector."+key), "labels keep their case, and machines send mac; write it so")
			}
			g.Selector[key] = spelled
		}
		g.values[strings.ToLower(key)] = g.Selector[key]
		pairs = append(pairs, key+"="+g.Selector[key])
	}
	slices.Sort(pairs)
	g.order = strings.Join(pairs, ",")
	if problems.Failed() {
		return nil, problems
	}
	return g, problems
}

// checkSelector finds the ways in which a group comes to match more than was meant.
func (g *group) checkSelector() problem.List {
	var problems problem.List
	for path, void := range g.void {
		if void && strings.HasPrefix(path+".", "selector.") {
			problems.Errorf(g.place(path), "%s is null or given twice, so it would select other machines than it seems to; give it once, with a value", path)
		}
	}
	for _, key := range []string{macLabel, "uuid", "match", "labels", "require"} {
		if g.lines[key] > 0 && len(g.Selector) == 0 {
			problems.Errorf(g.place(key), "%s selects nothing here, so this group would match every machine; put its labels in selector", key)
		}
	}
	return problems.Sorted()
}

// namesMAC reports whether g is for one NIC.
func (g *group) namesMAC() bool {
	return g.Selector[macLabel] != ""
}

// namesMachine reports whether g is for one machine.
func (g *group) namesMachine() bool {
	return g.namesMAC() || g.Selector["uuid"] != ""
}

// clash returns an error if another group has g's selector and another answer.
func (g *group) clash(other *group) problem.List {
	var problems problem.List
	if maps.Equal(g.Selector, other.Selector) && (g.Profile != other.Profile || string(g.Metadata) != string(other.Metadata)) {
		problems.Errorf(g.place("selector"), "%s has the same selector, so neither can be chosen; change or remove one", other.place("selector"))
	}
	return problems
}
