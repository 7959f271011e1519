// Package ipxe owns the scripts that iPXE runs, and the rule for what text may
// stand in them. iPXE has no quoting, so text is either refused or blanked.
package ipxe

import (
	"bytes"
	"embed"
	"errors"
	"strings"
	"text/template"

	"github.com/rackwake/rackwake/internal/mac"
)

//go:embed *.ipxe
var files embed.FS

var scripts = template.Must(template.ParseFS(files, "*.ipxe"))

// A Word is text that iPXE passes on as one argument, unchanged.
type Word string

// ParseWord refuses what iPXE would act on: an operator, a comment, a setting to
// expand, or a backslash, which joins lines.
func ParseWord(s string) (Word, error) {
	switch {
	case s == "" || strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' }):
		return "", errors.New("use only printable ASCII")
	case s == "||" || s == "&&" || s == ";" || s[0] == '#':
		return "", errors.New("iPXE would end the command there; remove it")
	case strings.Contains(s, "${") || strings.HasSuffix(s, `\`):
		return "", errors.New(`iPXE would act on "${" or on a closing backslash; remove it`)
	}
	return Word(s), nil
}

// Chain is /boot.ipxe, which asks the server at the base URL for the machine's
// own script. If that one does not answer, it turns to the others.
func Chain(server string, others ...string) []byte {
	return run("chain.ipxe", struct {
		Server string
		Others []string
	}{server, others})
}

// Inspect is Chain as Matchbox has it.
func Inspect() []byte {
	return run("inspect.ipxe", nil)
}

// Autoexec is what recent EFI builds of iPXE fetch over TFTP when they start.
func Autoexec(server string) []byte {
	return run("autoexec.ipxe", server)
}

// Query is what a listed machine asks for its script with.
func Query(nic mac.Addr) string {
	return "mac=" + nic.Hyphens() + "&arch=${buildarch}"
}

// Disk returns a script that sends a machine on to its disk.
func Disk(name string, how Return) []byte {
	return run("disk.ipxe", struct {
		Name string
		Return
	}{name, how})
}

// Hold returns a script that shows why a machine cannot boot and asks again, with a query
// that is already escaped. If the server does not answer, it asks the others.
func Hold(server, query, reason string, others ...string) []byte {
	const most = 600
	var words []Word
	for field := range strings.FieldsSeq(reason[:min(len(reason), most)]) {
		word, err := ParseWord(field)
		if err != nil {
			word = "?"
		}
		words = append(words, word)
	}
	return run("hold.ipxe", struct {
		Server, Query string
		Reason        []Word
		Others        []string
	}{server, query, words, others})
}

func run(name string, data any) []byte {
	var script bytes.Buffer
	if err := scripts.ExecuteTemplate(&script, name, data); err != nil {
		panic(err) // the templates and the types of their data are fixed
	}
	return script.Bytes()
}
