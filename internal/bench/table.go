package bench

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A measure is one line of the table, before it has figures.
type measure struct {
	work string
	unit func(float64) string
	// against names what Rackwake is compared with. It is empty for a figure that stands alone.
	against string
	target  target
}

// A target judges a line. The zero value asks for nothing.
type target struct {
	text string
	// inverse makes the ratio the peer's figure over Rackwake's.
	inverse bool
	// holds gets the median ratio or, for a figure that stands alone, the worst round's.
	holds func(float64) bool
}

func atMost(times float64) target {
	return target{text: fmt.Sprintf("at most %g", times), holds: func(x float64) bool { return x <= times }}
}

func atLeast(times float64) target {
	return target{text: fmt.Sprintf("at least %g", times), holds: func(x float64) bool { return x >= times }}
}

func sooner(times float64) target {
	return target{text: fmt.Sprintf("at least %g times sooner", times), inverse: true, holds: atLeast(times).holds}
}

func under(bytes float64) target {
	return target{text: "under " + megabytes(bytes), holds: func(x float64) bool { return x < bytes }}
}

func none() target {
	return target{text: "none", holds: func(x float64) bool { return x == 0 }}
}

// A line has a figure for each round. theirs is empty if no peer ran.
type line struct {
	measure
	ours, theirs []float64
	failed       bool
}

type table struct {
	lines []*line
}

// add notes a round's figure for Rackwake, and the peer's if it ran.
func (t *table) add(m measure, ours float64, theirs ...float64) {
	i := slices.IndexFunc(t.lines, func(l *line) bool { return l.work == m.work && l.against == m.against })
	if i < 0 {
		i, t.lines = len(t.lines), append(t.lines, &line{measure: m})
	}
	l := t.lines[i]
	l.ours, l.theirs = append(l.ours, ours), append(l.theirs, theirs...)
}

// fail voids a row, whose lines start at first. Rounds that went well do not excuse one that did not.
func (t *table) fail(first int, row string) {
	if first == len(t.lines) {
		t.lines = append(t.lines, &line{measure: measure{work: row}})
	}
	for _, l := range t.lines[first:] {
		l.failed = true
	}
}

func (t *table) String() string {
	text := "| Work | Rackwake | Compared with | Ratio (range) | Target | Result |\n| --- | --- | --- | --- | --- | --- |\n"
	for _, l := range t.lines {
		text += "| " + strings.Join(l.cells(), " | ") + " |\n"
	}
	return text
}

func (l *line) cells() []string {
	if l.failed {
		return []string{l.work, "", l.against, "", l.target.text, "**failed**"}
	}
	ours := l.unit(median(l.ours))
	switch {
	case l.against == "":
		if slices.Min(l.ours) != slices.Max(l.ours) {
			ours = spread(l.ours, l.unit)
		}
		return []string{l.work, ours, "", "", l.target.text, l.target.judge(slices.Max(l.ours))}
	case len(l.theirs) == 0:
		return []string{l.work, ours, l.against, "", l.target.text, "not run"}
	}
	ratios := make([]float64, len(l.ours))
	for i := range ratios {
		if ratios[i] = l.ours[i] / l.theirs[i]; l.target.inverse {
			ratios[i] = 1 / ratios[i]
		}
	}
	return []string{l.work, ours, l.against + ": " + l.unit(median(l.theirs)), spread(ratios, figure), l.target.text, l.target.judge(median(ratios))}
}

func (t target) judge(x float64) string {
	switch {
	case t.holds == nil:
		return ""
	case t.holds(x):
		return "held"
	}
	return "**missed**"
}

func median(figures []float64) float64 {
	sorted := slices.Sorted(slices.Values(figures))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func spread(figures []float64, unit func(float64) string) string {
	return fmt.Sprintf("%s (%s to %s)", unit(median(figures)), unit(slices.Min(figures)), unit(slices.Max(figures)))
}

// figure writes a number to about three digits.
func figure(x float64) string {
	switch {
	case x < 10:
		return fmt.Sprintf("%.2f", x)
	case x < 100:
		return fmt.Sprintf("%.1f", x)
	}
	return whole(x)
}

func whole(x float64) string { return commas(int(math.Round(x))) }

func commas(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", commas(n/1000), n%1000)
}

func seconds(x float64) string {
	switch {
	case x < 1e-3:
		return figure(x*1e6) + " µs"
	case x < 1:
		return figure(x*1e3) + " ms"
	}
	return figure(x) + " s"
}

func perSecond(x float64) string { return figure(x) + "/s" }

func megabytes(x float64) string { return figure(x/1e6) + " MB" }

func fileSize(bytes int) string {
	switch {
	case bytes >= 1<<30:
		return commas(bytes>>30) + " GiB"
	case bytes >= 1<<20:
		return commas(bytes>>20) + " MiB"
	}
	return commas(bytes) + " bytes"
}
