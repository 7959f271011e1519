package render

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"

	butane "github.com/coreos/butane/config"
	"github.com/coreos/butane/config/common"
	"github.com/coreos/ignition/v2/config/util"
	"github.com/coreos/ignition/v2/config/v3_6"
	"github.com/coreos/ignition/v2/config/v3_6/types"
	"github.com/coreos/vcontext/report"
	"go.yaml.in/yaml/v3"

	"github.com/rackwake/rackwake/internal/problem"
	"github.com/rackwake/rackwake/internal/yamldoc"
)

// Whole returns the Ignition for a config that is served by itself, for any system.
// It keeps its spec, and no profile goes under it. It is nil if a problem is an error.
// Warnings stay warnings, but for a key whose loss cannot have been meant.
func Whole(file string, format Format, raw []byte) ([]byte, problem.List) {
	text, problems := yamldoc.Text(file, raw)
	if problems.Failed() {
		return nil, problems
	}
	translate := wholeButane
	if format == Ignition {
		translate = wholeIgnition
	}
	config, problems := translate(text)
	for i := range problems {
		problems[i].File = file
	}
	if problems.Failed() {
		return nil, problems
	}
	return config, problems
}

func wholeIgnition(text []byte) ([]byte, problem.List) {
	root, _ := yamldoc.Parse("", text) // only for the lines
	at := problem.Place{Line: lineOf(root, "ignition", "version")}
	var problems problem.List
	if spec, _, err := util.GetConfigVersion(text); err == nil && spec.Major == 2 {
		problems.Warnf(at, "Ignition spec %s is served unchecked; only Flatcar and Container Linux read it", spec)
		return text, problems
	}
	_, r, err := v3_6.ParseCompatibleVersion(text)
	problems = lenient(r, root, text, schema{reflect.TypeFor[types.Config](), "json"})
	if err != nil {
		problems.Add(unparsed(err, problems, at, at))
	}
	return text, problems
}

func wholeButane(text []byte) ([]byte, problem.List) {
	root, problems := yamldoc.Parse("", text)
	switch {
	case problems.Failed():
		return nil, problems
	case child(root, "ignition") != nil && child(root, "variant") == nil && json.Valid(text):
		problems.Errorf(problem.Place{Line: 1}, "this is Ignition, and only a name that ends in .ign or .ignition says so; rename it")
		return nil, problems
	case child(root, "variant") == nil || child(root, "version") == nil:
		problems.Errorf(problem.Place{Line: 1}, "Butane starts with its variant and version, as in `variant: flatcar` and `version: 1.1.0`; add them")
		return nil, problems
	}
	config, r, err := butane.TranslateBytes(text, common.TranslateBytesOptions{})
	problems = lenient(r, root, nil, butaneSchema())
	versionAt := problem.Place{Line: lineOf(root, "version")}
	_, unknown := errors.AsType[common.ErrUnknownVersion](err)
	switch {
	case problems.Failed():
	case unknown || errors.Is(err, common.ErrInvalidVersion):
		problems.Errorf(versionAt, "%v; fcos has 1.0.0 to %s, and flatcar 1.0.0 and 1.1.0", err, fcosVersions[len(fcosVersions)-1])
	case err != nil:
		problems.Add(yamldoc.Errors("", err))
	default:
		if _, _, err := v3_6.ParseCompatibleVersion(config); err != nil {
			problems.Errorf(versionAt, "this gives no stable Ignition config (%v); use a stable version of fcos or flatcar", err)
		}
	}
	return config, problems
}

// lenient is reported, except that a warning stays one unless it is of a key that is
// misspelt, or in the wrong place.
func lenient(r report.Report, root *yaml.Node, text []byte, s schema) problem.List {
	var problems problem.List
	for _, e := range r.Entries {
		for _, p := range reported(report.Report{Entries: []report.Entry{e}}, root, text) {
			p.Warning = e.Kind == report.Warn
			if key, unused := strings.CutPrefix(e.Message, "unused key "); unused && key != "<<" {
				path := e.Context.Path
				if meant := problem.NearMiss(key, s.keysAt(path[:len(path)-1])); meant != "" && meant != key {
					p.Warning, p.Message = false, "unknown key "+problem.Quote(key)+"; did you mean "+meant+"?"
				} else if slices.Contains(slices.Collect(s.keys()), key) {
					p.Warning, p.Message = false, key+" does not belong here; check its indentation, and that this version has it"
				} else {
					p.Message = "the key " + problem.Quote(key) + " has no meaning here, and is ignored"
				}
			}
			problems = append(problems, p)
		}
	}
	return problems
}
