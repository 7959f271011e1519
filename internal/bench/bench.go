// Package bench owns the benchmark: Rackwake and its peers as real processes, taking
// turns under the same clients. docs/performance.md has the method.
package bench

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/alecthomas/kong"
)

type options struct {
	Rows          []string `arg:"" optional:"" enum:"requests,matchbox,storm,dhcp,tftp,assets,site" help:"Any of ${enum}. Default: all."`
	Rounds        uint     `placeholder:"N" help:"Default: 15, and 3 for storm and site."`
	Profile       string   `type:"path" placeholder:"DIR" help:"Write each row's CPU profile here, with perf."`
	FullDownloads uint     `default:"2" help:"How many clients take the large asset to its end."`
	Tiny          bool     `help:"Use sizes that only show that the benchmark works."`
	Rackwake      string   `type:"existingfile" default:"bin/rackwake" help:"The program to measure."`
	Matchbox      string   `type:"path" env:"MATCHBOX_BIN" placeholder:"FILE" help:"A Matchbox to compare with."`
	Dir           string   `type:"existingdir" default:"/var/tmp" help:"Where to keep files meanwhile. Its disk takes the syncs."`
}

// sizes say how much work there is.
type sizes struct {
	// few, storm, many and most are numbers of machines.
	few, storm, many, most int
	// clients download at once.
	clients int
	// spell is how long a server is asked at a time.
	spell time.Duration
	// translations is how many are timed, to stand for those of many machines.
	translations int
	// These are bytes.
	tftpFile, asset, largeAsset int
}

func (o options) sizes() sizes {
	if o.Tiny {
		return sizes{few: 4, storm: 8, many: 12, most: 24, clients: 4, spell: 20 * time.Millisecond, translations: 2, tftpFile: 3 * blockSize, asset: 1 << 20, largeAsset: 4 << 20}
	}
	return sizes{few: 10, storm: 1000, many: 10_000, most: 100_000, clients: 200, spell: time.Second, translations: 500, tftpFile: 1 << 20, asset: 32 << 20, largeAsset: 1 << 30}
}

// A row is one kind of work. Its prepare returns what runs one round.
type row struct {
	name    string
	rounds  uint
	prepare func(*run) (round func() error, err error)
}

func rows() []row {
	return []row{
		{"requests", 15, requestsRow}, {"matchbox", 15, matchboxRow}, {"storm", 3, stormRow}, {"dhcp", 15, dhcpRow},
		{"tftp", 15, tftpRow}, {"assets", 15, assetsRow}, {"site", 3, siteRow},
	}
}

// A run is one row under way.
type run struct {
	options
	sizes
	*table
	// dir is the row's own, and is removed after it.
	dir       string
	round     uint
	processes []*process
}

// Main runs a command line, which starts with the program's name, and returns its exit
// status. A missed target is a result; only a wrong reply or a fault is a failure.
func Main(line []string) int {
	if err := dispatch(line); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		return 1
	}
	return 0
}

// dispatch goes by the program's name, since it also plays the contenders that are a few lines of Go.
func dispatch(line []string) error {
	switch filepath.Base(line[0]) {
	case bareName:
		return serveBare(line[1], line[2])
	case butaneName:
		return translate(line[1])
	}
	var o options
	parser := kong.Must(&o, kong.Name("bench"), kong.Description("Measures Rackwake beside its peers, and prints a Markdown table."))
	if _, err := parser.Parse(line[1:]); err != nil {
		return err
	}
	if work := os.Getenv(workVariable); work != "" {
		return o.runRows(work)
	}
	return isolate(o.Dir, line[1:])
}

func (o options) runRows(work string) error {
	if err := layCable(o.sizes().storm); err != nil {
		return err
	}
	var results table
	var failures []error
	heading := describeHost(work)
	for _, row := range rows() {
		if len(o.Rows) > 0 && !slices.Contains(o.Rows, row.name) {
			continue
		}
		r := &run{options: o, sizes: o.sizes(), table: &results, dir: filepath.Join(work, row.name)}
		before := len(results.lines)
		if err := r.do(row); err != nil {
			results.fail(before, row.name)
			failures = append(failures, fmt.Errorf("%s: %w", row.name, err))
		}
	}
	fmt.Printf("%s\n\n%s", heading, &results)
	return errors.Join(failures...)
}

func (r *run) do(row row) (err error) {
	if err := os.Mkdir(r.dir, 0o755); err != nil {
		return err
	}
	endProfile, err := startProfile(r.Profile, row.name)
	if err != nil {
		return err
	}
	defer func() {
		for _, p := range r.processes {
			p.kill()
		}
		err = errors.Join(err, endProfile(), os.RemoveAll(r.dir))
	}()
	round, err := row.prepare(r)
	for rounds := cmp.Or(r.Rounds, row.rounds); err == nil && r.round < rounds; r.round++ {
		fmt.Fprintf(os.Stderr, "%s: round %d of %d\n", row.name, r.round+1, rounds)
		err = round()
	}
	return err
}

// inTurn runs the contenders one by one, and backwards in every other round, so that
// none gains by its place.
func (r *run) inTurn(contenders ...func() error) error {
	if r.round%2 == 1 {
		slices.Reverse(contenders)
	}
	for _, contender := range contenders {
		if err := contender(); err != nil {
			return err
		}
	}
	return nil
}
