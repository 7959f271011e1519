package cli

import (
	"fmt"

	"github.com/rackwake/rackwake/internal/render"
	"github.com/rackwake/rackwake/internal/site"
)

type renderCommand struct {
	Machine   string    `arg:"" help:"A name, a domain or a MAC."`
	IPXE      bool      `name:"ipxe" xor:"what,whose" help:"Print the script that boots its live system."`
	Installer bool      `xor:"whose" help:"Print the Ignition of the live system that installs it, or with --file a file of that."`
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
	if c.Installer && m.Diskless() {
		return fmt.Errorf("%s is diskless, so it has no installer; leave out --installer", m.Name)
	}
	out, err := c.print(m)
	if err == nil {
		_, err = e.stdout.Write(out)
	}
	return err
}

func (c renderCommand) print(m *site.Machine) ([]byte, error) {
	config := m.Ignition()
	if c.IPXE || c.Installer {
		at, err := c.Addresses.resolve("")
		if err != nil {
			return nil, err
		}
		server := at.url("http", at.boot)
		if c.IPXE {
			return m.BootScript(server, m.MACs[0]), nil
		}
		config = m.Installer(server, m.MACs[0])
	}
	if c.File != "" {
		return render.FileIn(config, c.File)
	}
	return append(config, '\n'), nil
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
