package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mattn/go-runewidth"

	"github.com/rackwake/rackwake/internal/fleet"
	"github.com/rackwake/rackwake/internal/ledger"
)

// A board is the live table of machines.
type board struct {
	fleet.Status
	// remark ends the summary.
	remark string
	// bare leaves out the errors and messages below the table.
	bare bool
}

// noteRoom is what the other columns leave for the notes, if they can.
const noteRoom = 24

func (b board) picture(width, height int, now time.Time) []line {
	lines := wrap(b.summary(), width, bold)
	room := height - len(lines) - 1 // less the headings
	urgent := slices.Clone(b.Rows)
	slices.SortStableFunc(urgent, func(x, y fleet.Row) int { return cmp.Compare(urgency(y), urgency(x)) })

	// The mend is at the end of a message, so those that are cut come again in full.
	_, cut := machineLines(urgent[:max(0, min(len(urgent), room))], width, now)
	var footer []line
	for _, p := range b.Errors[:min(len(b.Errors), height)] {
		footer = append(footer, wrap(p.String(), width, red)...)
	}
	for _, r := range cut {
		footer = append(footer, wrap(r.Name+": "+note(r), width, "")...)
	}
	if most := max(0, room-len(b.Rows), room/3); b.bare {
		footer = nil
	} else if len(footer) > most {
		if footer = footer[:most]; most > 0 {
			footer[most-1] = line{text: "... `rackwake status` has the rest."}
		}
	}

	rows := b.Rows
	if room -= len(footer); len(rows) > room {
		rows = urgent[:max(0, room-1)]
		footer = slices.Insert(footer, 0, line{text: fmt.Sprintf("... and %d more", len(b.Rows)-len(rows))})
	}
	body, _ := machineLines(rows, width, now)
	return slices.Concat(lines, body, footer)
}

// machineLines also returns the machines whose problem does not fit its line.
func machineLines(rows []fleet.Row, width int, now time.Time) (lines []line, cut []fleet.Row) {
	t := machineTable(rows, now)
	t.narrow(width-noteRoom, "MAC", "CLUSTER", "IP", "ROLE")
	texts := t.lines()
	lines = []line{{texts[0], bold}}
	for i, r := range rows {
		l := line{text: texts[i+1]}
		if r.Problem != "" {
			if l.style = red; runewidth.StringWidth(l.text) > width {
				cut = append(cut, r)
			}
		} else if r.State == ledger.Ready {
			l.style = green
		}
		lines = append(lines, l)
	}
	return lines, cut
}

// urgency puts first the machines with a problem, then those that are on their way. One edit
// can give every machine drift or a broken file, and that must not bury a failure.
func urgency(r fleet.Row) int {
	switch {
	case r.Problem == fleet.ProblemDrift || r.Problem == fleet.ProblemBrokenFile:
		return 3
	case r.Problem != "":
		return 4
	case r.State == ledger.Ready:
		return 0
	case r.State == ledger.Armed && r.Step == "":
		return 1
	}
	return 2
}

func (b board) summary() string {
	states, problems := map[ledger.State]int{}, 0
	for _, r := range b.Rows {
		if states[r.State]++; r.Problem != "" {
			problems++
		}
	}
	parts := []string{fmt.Sprintf("%d of %d ready", states[ledger.Ready], len(b.Rows))}
	for _, state := range []ledger.State{ledger.Claimed, ledger.Installed, ledger.Installing, ledger.Armed} {
		if states[state] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", states[state], state))
		}
	}
	text := strings.Join(parts, ", ")
	if problems > 0 {
		text += fmt.Sprintf("; %d with a problem", problems)
	}
	return strings.TrimSpace(text + ". " + b.remark)
}
