package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/rackwake/rackwake/internal/fleet"
)

func printStrangers(w io.Writer, strangers []fleet.Stranger) error {
	if len(strangers) == 0 {
		_, err := fmt.Fprintln(w, "No unlisted machine has tried to netboot since the server started.")
		return err
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "MAC\tARCH\tFIRMWARE\tUUID\tAGO\tWHERE")
	for _, s := range strangers {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", s.MAC, cmp.Or(s.Arch, "-"), cmp.Or(s.Firmware, "-"), cmp.Or(s.UUID, "-"), age(time.Since(s.Last)), whereabouts(s))
	}
	fmt.Fprintln(table, "\nTo list one, paste its line under controllers: or workers:, and name it as you like.")
	for _, s := range strangers {
		fmt.Fprintln(table, " ", s.Entry)
	}
	return table.Flush()
}

func whereabouts(s fleet.Stranger) string {
	parts := []string{cmp.Or(s.Interface, "HTTP")}
	if s.Relay.IsValid() {
		parts = append(parts, "relay "+s.Relay.String())
	}
	if s.Switch != "" {
		parts = append(parts, "switch "+s.Switch)
	}
	if s.Port != "" {
		parts = append(parts, "port "+s.Port)
	}
	return strings.Join(parts, ", ")
}
