//go:build !linux

package cli

// labCommand takes any line, so that runsOn gets to say what a lab needs.
type labCommand struct {
	Line []string `arg:"" optional:"" passthrough:"all" help:"Labs need Linux."`
}
