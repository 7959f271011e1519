package cli

import "embed"

//go:embed completion
var completionScripts embed.FS

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (c completionCommand) Run(e *env) error {
	script, err := completionScripts.ReadFile("completion/rackwake." + c.Shell)
	if err == nil {
		_, err = e.stdout.Write(script)
	}
	return err
}
