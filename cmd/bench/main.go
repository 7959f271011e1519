// Command bench measures Rackwake beside its peers. `make bench` runs it.
package main

import (
	"os"

	"github.com/rackwake/rackwake/internal/bench"
)

func main() {
	os.Exit(bench.Main(os.Args))
}
