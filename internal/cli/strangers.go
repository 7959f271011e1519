package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/rackwake/rackwake/internal/admin"
	"github.com/rackwake/rackwake/internal/fleet"
	"github.com/rackwake/rackwake/internal/problem"
)

func (c statusCommand) strangers(ctx context.Context, e *env, live *screen) error {
	var said map[fleet.Stranger]bool
	return watch(ctx, e, live, c.Watch, admin.Strangers, struct{}{}, func(strangers []fleet.Stranger) error {
		switch {
		case c.JSON:
			return json.NewEncoder(e.stdout).Encode(strangers)
		case live != nil:
			live.show(strangersPicture(strangers))
			return nil
		}
		t := strangerTable(strangers, time.Now())
		var changed []string
		seen := map[fleet.Stranger]bool{}
		for i, text := range t.lines()[1:] {
			s := strangers[i]
			s.Last = time.Time{} // asking again is no news
			if seen[s] = true; !said[s] {
				changed = append(changed, text+"  "+problem.Printable(s.Entry))
			}
		}
		if said == nil {
			changed = strangerLines(t, strangers)
		}
		said = seen
		return printLines(e.stdout, changed)
	})
}

func strangersPicture(strangers []fleet.Stranger) picture {
	return func(width, height int, now time.Time) []line {
		const headings = 4
		shown := strangers[:min(len(strangers), max(1, (height-headings)/2))]
		t := strangerTable(shown, now)
		t.narrow(width-noteRoom, "UUID", "FIRMWARE")
		var lines []line
		if len(shown) < len(strangers) {
			lines = []line{{fmt.Sprintf("%d of %d unlisted machines.", len(shown), len(strangers)), bold}}
		}
		for _, text := range strangerLines(t, shown) {
			lines = append(lines, line{text: text})
		}
		return lines
	}
}

func strangerTable(strangers []fleet.Stranger, now time.Time) table {
	t := table{{"MAC", "ARCH", "FIRMWARE", "UUID", "AGO", "WHERE"}}
	for _, s := range strangers {
		t = append(t, []string{s.MAC.String(), string(cmp.Or(s.Arch, "-")), cmp.Or(s.Firmware, "-"), cmp.Or(s.UUID, "-"), age(now.Sub(s.Last)), whereabouts(s)})
	}
	return t
}

func strangerLines(t table, strangers []fleet.Stranger) []string {
	if len(strangers) == 0 {
		return []string{"No unlisted machine has tried to netboot since the server started."}
	}
	lines := append(t.lines(), "", "To list one, paste its line under controllers: or workers:, and name it as you like.")
	for _, s := range strangers {
		lines = append(lines, "  "+problem.Printable(s.Entry))
	}
	return lines
}

func whereabouts(s fleet.Stranger) string {
	parts := []string{cmp.Or(s.Interface, "-")}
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
