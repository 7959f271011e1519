package cli

import "runtime/debug"

// version is what the go command found in git: a tag, or else the commit's time and hash.
func version() string {
	build, _ := debug.ReadBuildInfo() // every build with modules has it
	return "rackwake " + build.Main.Version
}
