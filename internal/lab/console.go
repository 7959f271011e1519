package lab

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"go.yaml.in/yaml/v3"

	"github.com/rackwake/rackwake/internal/ipxe"
	"github.com/rackwake/rackwake/internal/site"
)

// consoles are the serial ports of the virtual machines.
var consoles = map[site.Arch]string{site.AMD64: "console=ttyS0", site.ARM64: "console=ttyAMA0"}

// Linux writes to only the first serial port that is named, so another cannot stay beside ours.
var otherPort = regexp.MustCompile(`console=ttyS[1-9]\b`)

// lacksConsole reports whether a machine's kernel would keep quiet on the serial port.
func lacksConsole(m *site.Machine) bool {
	return !slices.ContainsFunc(m.KernelArgs, func(arg ipxe.Word) bool { return strings.HasPrefix(string(arg), consoles[m.Arch]) }) ||
		otherPort.MatchString(fmt.Sprint(m.KernelArgs))
}

// addConsole edits a cluster file in the lab's copy of the site, so that its kernels use the
// serial port. An edit that would do more than that is taken back, and the error says so.
func addConsole(dirs site.Dirs, file string) error {
	before := site.Load(dirs)
	var missing []string
	for _, m := range before.Machines {
		if m.Cluster.Place.File == file && lacksConsole(m) && !slices.Contains(missing, consoles[m.Arch]) {
			missing = append(missing, consoles[m.Arch])
		}
	}
	if missing == nil {
		return nil
	}
	path := filepath.Join(dirs.Data, file)
	original, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	edit := appendYAMLArg
	if strings.HasPrefix(strings.ToLower(filepath.Ext(file)), ".tf") {
		edit = appendHCLArg
	}
	edited, err := edit(otherPort.ReplaceAll(original, []byte(consoles[site.AMD64])), strings.Join(missing, " "))
	if err == nil {
		err = os.WriteFile(path, edited, 0o600)
	}
	if err == nil && onlyGainedConsoles(before, site.Load(dirs), file) {
		return nil
	}
	return errors.Join(fmt.Errorf("%s: the serial logs will lack the kernel's lines; add %s to kernel_args", file, missing[0]), os.WriteFile(path, original, 0o600))
}

func onlyGainedConsoles(before, after *site.Snapshot, file string) bool {
	others := func(m *site.Machine) []ipxe.Word {
		return slices.DeleteFunc(slices.Clone(m.KernelArgs), func(arg ipxe.Word) bool { return strings.HasPrefix(string(arg), "console=") })
	}
	return !after.Problems.Failed() && slices.EqualFunc(before.Machines, after.Machines, func(was, is *site.Machine) bool {
		return slices.Equal(others(was), others(is)) && (is.Cluster.Place.File != file || !lacksConsole(is))
	})
}

func appendYAMLArg(text []byte, arg string) ([]byte, error) {
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil || len(document.Content) == 0 {
		return nil, errors.Join(err, errors.New("it is not one mapping"))
	}
	top := document.Content[0]
	args := &yaml.Node{Kind: yaml.SequenceNode}
	for pair := range slices.Chunk(top.Content, 2) {
		if pair[0].Value != "kernel_args" {
			continue
		}
		given := pair[1]
		if given.Alias != nil {
			given = given.Alias
		}
		if given.Kind == yaml.SequenceNode {
			args = given
		} else if pair[1] = args; given.ShortTag() != "!!null" {
			args.Content = []*yaml.Node{given}
		}
		args.Content = append(args.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: arg})
		return yaml.Marshal(&document)
	}
	top.Content = append(top.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: "kernel_args"}, &yaml.Node{Kind: yaml.ScalarNode, Value: arg})
	return yaml.Marshal(&document)
}

// appendHCLArg edits each module of a .tf, or else the file as a .tfvars.
func appendHCLArg(text []byte, arg string) ([]byte, error) {
	file, faults := hclsyntax.ParseConfig(text, "", hcl.InitialPos)
	if faults.HasErrors() {
		return nil, faults
	}
	quoted := strconv.Quote(arg)
	insert := func(at int, more string) { text = slices.Insert(text, at, []byte(more)...) }
	extend := func(body *hclsyntax.Body, end int) {
		given := body.Attributes["kernel_args"]
		if given == nil {
			insert(end, "\nkernel_args = ["+quoted+"]\n")
		} else if list, ok := given.Expr.(*hclsyntax.TupleConsExpr); !ok {
			insert(given.Expr.Range().End.Byte, ", "+quoted+"])")
			insert(given.Expr.Range().Start.Byte, "flatten([")
		} else if len(list.Exprs) == 0 {
			insert(list.OpenRange.End.Byte, quoted)
		} else {
			insert(list.Exprs[len(list.Exprs)-1].Range().End.Byte, ", "+quoted)
		}
	}
	top := file.Body.(*hclsyntax.Body)
	if len(top.Blocks) == 0 {
		extend(top, len(text))
	}
	// From the end, so that an insertion moves nothing that is still to be edited.
	for _, block := range slices.Backward(top.Blocks) {
		if block.Type == "module" {
			extend(block.Body, block.CloseBraceRange.Start.Byte)
		}
	}
	return text, nil
}
