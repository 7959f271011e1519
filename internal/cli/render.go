package cli

import (
	"fmt"

	"github.com/rackwake/rackwake/internal/render"
	"github.com/rackwake/rackwake/internal/site"
)

type renderCommand struct {
	Machine   string    `arg:"" help:"A name, a domain or a MAC."`
	IPXE      bool      `name:"ipxe" xor:"what" help:"Print its boot script."`
	File      string    `xor:"what" placeholder:"PATH" help:"Print one file as it will be on the machine."`
	Addresses addresses `embed:""`
}

func (c renderCommand) Run(e *env) error {
	m, err := e.find(c.Machine)
	if err != nil {
		return err
	}
	if m.Broken != nil {
		fmt.Fprintln(e.stderr, m.Broken)
		return fmt.Errorf("%s has no config; `rackwake check` shows every problem", m.Name)
	}
	var out []byte
	switch {
	case c.IPXE:
		var at endpoints
		at, err = c.Addresses.resolve("")
		out = m.BootScript(at.url("http", at.boot), m.MACs[0])
	case c.File != "":
		out, err = render.FileIn(m.Ignition(), c.File)
	default:
		out = append(m.Ignition(), '\n')
	}
	if err == nil {
		_, err = e.stdout.Write(out)
	}
	return err
}

// find looks a machine up in the files. If it is not there, their errors may be why.
func (e *env) find(word string) (*site.Machine, error) {
	s := site.Load(e.dirs)
	m, err := s.Find(word)
	if err != nil {
		e.report(s.Problems.Errors())
	}
	return m, err
}
