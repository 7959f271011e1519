package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"

	"github.com/rackwake/rackwake/internal/problem"
)

// A table is rows of cells, of which the first are the headings.
type table [][]string

const gutter = 2

func (t table) widths() []int {
	widths := make([]int, len(t[0]))
	for _, row := range t {
		for i, cell := range row {
			widths[i] = max(widths[i], runewidth.StringWidth(problem.Printable(cell))+gutter)
		}
	}
	return widths
}

func (t table) lines() []string {
	widths, lines := t.widths(), make([]string, len(t))
	for i, row := range t {
		var text strings.Builder
		for j, cell := range row[:len(row)-1] {
			text.WriteString(runewidth.FillRight(problem.Printable(cell), widths[j]))
		}
		lines[i] = strings.TrimRight(text.String()+problem.Printable(row[len(row)-1]), " ")
	}
	return lines
}

// narrow drops spare columns, in their order, until the last column starts within a width.
func (t table) narrow(width int, spare ...string) {
	for _, heading := range spare {
		start := 0
		for _, w := range t.widths()[:len(t[0])-1] {
			start += w
		}
		if start <= width {
			return
		}
		column := slices.Index(t[0], heading)
		for i := range t {
			t[i] = slices.Delete(t[i], column, column+1)
		}
	}
}

func printLines(w io.Writer, lines []string) error {
	for _, l := range lines {
		if _, err := fmt.Fprintln(w, l); err != nil {
			return err
		}
	}
	return nil
}

// wrap breaks a text at its spaces, and indents the lines after the first.
func wrap(text string, width int, s style) []line {
	var lines []line
	for word := range strings.FieldsSeq(problem.Printable(text)) {
		switch last := len(lines) - 1; {
		case last < 0:
			lines = append(lines, line{word, s})
		case runewidth.StringWidth(lines[last].text+" "+word) <= width:
			lines[last].text += " " + word
		default:
			lines = append(lines, line{"  " + word, s})
		}
	}
	return lines
}
