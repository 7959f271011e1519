// Command rackwake netboots a list of machines into a cluster.
package main

import (
	"os"

	"github.com/rackwake/rackwake/internal/cli"
)

func main() {
	os.Exit(cli.Main(os.Args, os.Stdin, os.Stdout, os.Stderr))
}
