package site

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
)

// A Schema names the JSON Schema of one kind of file.
type Schema string

// The schemas.
const (
	ClusterSchema Schema = "cluster"
	NetworkSchema Schema = "network"
)

// Schemas are all that a site keeps for its editors.
var Schemas = []Schema{ClusterSchema, NetworkSchema}

// Path is where a site keeps s. It is not in groups/, where JSON is a Matchbox group.
func (s Schema) Path() string {
	return "schema/" + string(s) + ".json"
}

// JSON returns s, made from the tables that decode the file.
func (s Schema) JSON() ([]byte, error) {
	root := clusterKeys.mapping("os_version")
	root.Definitions = map[string]shape{"machine": machineKeys.mapping(machineNeeds...)}
	if s == NetworkSchema {
		root = networkKeys.mapping()
		root.Type = []string{"object", "null"} // it may hold only comments
		root.Definitions = map[string]shape{"subnet": subnetKeys.mapping("cidr")}
	}
	// The latest draft that every release of yaml-language-server knows.
	root.Dialect, root.Definitions["blank"] = "http://json-schema.org/draft-07/schema#", nothing
	root.Comment = "Generated. After upgrading Rackwake, run `rackwake schema --write`."

	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(root)
	return text.Bytes(), err
}

// Write puts s in a site, in place of an earlier one.
func (s Schema) Write(dir string) error {
	text, err := s.JSON()
	if err != nil {
		return err
	}
	name := filepath.Join(dir, s.Path())
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	return os.WriteFile(name, text, 0o644)
}
