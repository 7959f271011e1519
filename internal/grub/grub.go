// Package grub owns the configs that GRUB runs on a listed machine.
package grub

import (
	"bytes"
	"embed"
	"fmt"
	"strings"
	"text/template"

	"github.com/rackwake/rackwake/internal/ipxe"
)

//go:embed *.cfg
var files embed.FS

var configs = template.Must(template.New("").Funcs(template.FuncMap{"quote": quote[string], "word": quote[ipxe.Word]}).ParseFS(files, "*.cfg"))

// quote makes text one word, in which GRUB expands nothing.
func quote[T ~string](text T) string {
	printable := strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return '?'
		}
		return r
	}, string(text))
	return "'" + strings.ReplaceAll(printable, "'", `'\''`) + "'"
}

// Chain is grub.cfg. It asks for machine/MAC/CPU.cfg until that boots something.
func Chain() []byte {
	return run("chain.cfg", nil)
}

// Live returns the config that boots the live system. GRUB fetches the files the way
// that it came itself, since a signed one may know only TFTP.
func Live(l ipxe.Live) []byte {
	return run("live.cfg", l)
}

// Disk returns a config that sends a machine on to its disk.
func Disk(name string, how ipxe.Return) []byte {
	return run("disk.cfg", struct {
		Name string
		ipxe.Return
	}{name, how})
}

// Unlisted returns a config that leaves a machine to its firmware.
func Unlisted(nic string) []byte {
	return fmt.Appendf(nil, "echo %s\nexit 1\n", quote("Rackwake has no boot script for "+nic))
}

// Hold returns a config that shows why a machine cannot boot.
func Hold(reason string) []byte {
	return fmt.Appendf(nil, "echo %s\n", quote("Rackwake cannot start this machine: "+reason))
}

func run(name string, data any) []byte {
	var config bytes.Buffer
	if err := configs.ExecuteTemplate(&config, name, data); err != nil {
		panic(err) // the templates and the types of their data are fixed
	}
	return config.Bytes()
}
