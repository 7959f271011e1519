package render

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/coreos/butane/config/common"
	"github.com/coreos/vcontext/report"
	"go.yaml.in/yaml/v3"

	"github.com/rackwake/rackwake/internal/problem"
)

// An entry names an item of a config in a way that survives merging, so that a
// fault of the merged config can be traced to a line.
type entry struct {
	kind entryKind
	key  string
}

type entryKind string

const (
	nodeEntry       entryKind = "path"
	diskEntry       entryKind = "disk"
	filesystemEntry entryKind = "filesystem"
	luksEntry       entryKind = "LUKS volume"
	raidEntry       entryKind = "RAID array"
	unitEntry       entryKind = "unit"
	userEntry       entryKind = "user"
	groupEntry      entryKind = "group"
	kernelArgEntry  entryKind = "kernel argument"
)

// entryLists says where Butane and Ignition keep each kind of entry, and which
// of its fields is the key.
var entryLists = []struct {
	section, list, field string
	kind                 entryKind
}{
	{"storage", "files", "path", nodeEntry},
	{"storage", "directories", "path", nodeEntry},
	{"storage", "links", "path", nodeEntry},
	{"storage", "disks", "device", diskEntry},
	{"storage", "filesystems", "device", filesystemEntry},
	{"storage", "luks", "name", luksEntry},
	{"storage", "raid", "name", raidEntry},
	{"systemd", "units", "name", unitEntry},
	{"passwd", "users", "name", userEntry},
	{"passwd", "groups", "name", groupEntry},
	{"kernel_arguments", "should_exist", "", kernelArgEntry},
	{"kernel_arguments", "should_not_exist", "", kernelArgEntry},
	{"kernelArguments", "shouldExist", "", kernelArgEntry},
	{"kernelArguments", "shouldNotExist", "", kernelArgEntry},
}

func entryLines(root *yaml.Node) map[entry]int {
	lines := map[entry]int{}
	for _, l := range entryLists {
		for _, item := range items(child(child(root, l.section), l.list)) {
			if l.field != "" {
				item = child(item, l.field)
			}
			if item != nil {
				lines[entry{l.kind, item.Value}] = item.Line
			}
		}
	}
	return lines
}

// reported turns what Butane or Ignition has to say, warnings too, into errors.
func reported(r report.Report, root *yaml.Node, text []byte) problem.List {
	var problems problem.List
	for _, e := range r.Entries {
		// Butane cannot check a merged config of a newer spec than its own, but parse does.
		if e.Kind == report.Info || e.Message == common.ErrUnkownIgnitionVersion.Error() {
			continue
		}
		line, message := lineOf(root, e.Context.Path...), e.Message
		if e.Context.Len() == 0 && e.Marker.StartP != nil {
			line = 1 + bytes.Count(text[:min(len(text), int(e.Marker.StartP.Index))], []byte("\n")) // an error in JSON
		}
		if key, unused := strings.CutPrefix(message, "unused key "); key == "<<" {
			message = "Butane does not take YAML's merge key; write the keys out"
		} else if unused {
			message = fmt.Sprintf("unknown key %s; %s", problem.Quote(key), problem.Suggest(key, butaneSchema().keys(), "check its spelling and indentation, and that this version has it"))
		} else if e.Context.Len() > 0 {
			message = strings.TrimPrefix(e.Context.String(), "$.") + ": " + message
		}
		problems.Errorf(problem.Place{Line: line}, "%s", message)
	}
	return problems
}

// lineOf follows a path of keys and indexes as far as the document has it. The
// steps are untyped because Butane's and Ignition's reports give them so.
func lineOf(n *yaml.Node, steps ...any) int {
	line := 1
	for _, step := range steps {
		if i, isIndex := step.(int); isIndex && i < len(items(n)) {
			n = n.Content[i]
			line = n.Line
		} else if i = keyIndex(n, fmt.Sprint(step)); i >= 0 {
			line, n = n.Content[i].Line, n.Content[i+1]
		} else {
			break
		}
	}
	return line
}

func keyIndex(mapping *yaml.Node, key string) int {
	if mapping != nil && mapping.Kind == yaml.MappingNode {
		for i := 0; i < len(mapping.Content); i += 2 {
			if mapping.Content[i].Value == key {
				return i
			}
		}
	}
	return -1
}

// child returns a mapping's value for key, or nil.
func child(mapping *yaml.Node, key string) *yaml.Node {
	if i := keyIndex(mapping, key); i >= 0 {
		return mapping.Content[i+1]
	}
	return nil
}

func items(sequence *yaml.Node) []*yaml.Node {
	if sequence == nil || sequence.Kind != yaml.SequenceNode {
		return nil
	}
	return sequence.Content
}
