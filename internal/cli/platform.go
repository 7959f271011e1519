package cli

import (
	"fmt"
	"slices"
)

// runsOn returns an error if a command cannot do its job on an operating system.
func runsOn(system, command string) error {
	switch {
	case system != "linux" && slices.Contains([]string{"doctor", "lab"}, command):
		return fmt.Errorf("%s needs Linux; run it there, with a copy of the site", command)
	// These keep keys by their files' modes, or lock folders.
	case system == "windows" && slices.Contains([]string{"certs", "fetch", "matchbox", "restore", "serve"}, command):
		return fmt.Errorf("%s does not run on Windows; run it on Linux, with a copy of the site", command)
	}
	return nil
}
