package groups_test

import (
	"encoding/json"
	"maps"
	"regexp"
	"testing"

	"github.com/rackwake/rackwake/internal/groups"
	"github.com/rackwake/rackwake/internal/site"
	. "github.com/rackwake/rackwake/internal/testkit"
)

var plainQuery = regexp.MustCompile(`^[\w.~%&=-]*$`)

// FuzzQuery expects labels to survive the script that asks again with them.
func FuzzQuery(f *testing.F) {
	for _, seed := range []string{"mac=52-54-00-A1-9C-AE&uuid=a+b", "MAC=525400a19cae&Mac=1", "a=1&a=2;b&%zz=1&=", "serial=${x}%0ashell+||", "mac=00:00:00:00:fe:80:00:00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		labels := groups.ParseQuery(raw).Labels
		again := groups.ParseQuery(labels.Encode()).Labels
		if !plainQuery.MatchString(labels.Encode()) || !maps.Equal(again, labels) || again.MAC() != labels.MAC() {
			t.Errorf("%q is sent as %q, and comes back as %q", labels, labels.Encode(), again)
		}
	})
}

// FuzzFiles reads any group, profile and template. A fault has its place, nothing from
// outside the templates' folders is served, and a group answers only its own selector.
func FuzzFiles(f *testing.F) {
	const group, profile = `{"profile": "p", "selector": {"mac": "52-54-0-0-0-1"}, "metadata": {"a": {"b": 1}}}`, `{"ignition_id": "t", "generic_id": "t", "boot": {"kernel": "k"}}`
	f.Add(group, profile, Motd("{{.a.b}}"))
	f.Add(group, `{"generic_id": "../secret", "cloud_id": "t"}`, "#cloud-config\na: {{.request.query.a}}")
	f.Add(`{"profile": "../secret", "selector": {"a": "1", "a": null}}`, `{"boot": []}`, "{{")
	f.Add(`{"Selector": {"os": ""}, "metadata": 1,}`, "\ufeff{}", "variant: flatcar\nversion: 1.1.0\nstorag: {}")
	f.Fuzz(func(t *testing.T, group, profile, template string) {
		const private = "kept-out-of-answers"
		files := Files{"groups/g.json": group, "profiles/p.json": profile, "ignition/t": template, "generic/t": template, "cloud/t": template, "secret": private}
		s := open(t, files)
		Placed(t, s.Check(&site.Snapshot{}), Files{"groups/g.json": group, "profiles/p.json": profile})
		labels := groups.Labels{"mac": "52:54:00:00:00:01", "a": "1"}
		match, err := s.Select(labels, groups.Caution{})
		if err != nil {
			return
		}
		for key, value := range match.Group.Selector {
			Equal(t, "the label "+key, labels[key], value)
		}
		for _, kind := range groups.Kinds {
			text, err := match.Answer(kind, groups.Query{Labels: labels})
			if err != nil && text != nil || string(text) == private && template != private || err == nil && kind == groups.Ignition && !json.Valid(text) {
				t.Errorf("%s: got %q and %v", kind, text, err)
			}
		}
	})
}
