package comparison

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
)

// An answer is a server's, in a form that can be compared. Of a failure, only the fact is.
type answer struct {
	ok   bool
	text string
}

type verdict int

const (
	sameAnswer verdict = iota
	bothFailed
	// deliberate is a difference that the manual lists.
	deliberate
	different
	verdicts
)

// A topic is a route or a method.
type topic struct{ protocol, name string }

// A tally counts the verdicts on each topic.
type tally map[topic][verdicts]int

func (t tally) add(on topic, v verdict) {
	for _, key := range slices.Compact([]topic{on, {protocol: on.protocol}}) {
		counts := t[key]
		counts[v]++
		t[key] = counts
	}
}

func (t tally) String() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\n\tall\tsame answer\tboth failed\tdeliberate\tdifferent")
	for _, on := range slices.SortedFunc(maps.Keys(t), func(a, b topic) int {
		return cmp.Or(cmp.Compare(a.protocol, b.protocol), cmp.Compare(a.name, b.name))
	}) {
		n := t[on]
		fmt.Fprintf(table, "%s %s\t%d\t%d\t%d\t%d\t%d\n", on.protocol, on.name,
			n[sameAnswer]+n[bothFailed]+n[deliberate]+n[different], n[sameAnswer], n[bothFailed], n[deliberate], n[different])
	}
	table.Flush()
	return text.String()
}

func (p pair) judge(on topic, question string, theirs, ours answer) {
	switch {
	case !theirs.ok && !ours.ok:
		p.tally.add(on, bothFailed)
	case theirs == ours:
		p.tally.add(on, sameAnswer)
	default:
		p.tally.add(on, different)
		p.report.Errorf("%s\nMatchbox (success: %t):\n%s\nRackwake (success: %t):\n%s", question, theirs.ok, theirs.text, ours.ok, ours.text)
	}
}

// onlyOursSucceeds holds a deliberate difference to what the manual says of it.
func (p pair) onlyOursSucceeds(on topic, question string, theirs, ours answer) {
	if !theirs.ok && ours.ok {
		p.tally.add(on, deliberate)
		return
	}
	p.tally.add(on, different)
	p.report.Errorf("%s should succeed only on Rackwake\nMatchbox: %v\nRackwake: %v", question, theirs, ours)
}

// mustHaveAnswered fails a test in which a topic never succeeded: two servers that refuse
// everything agree too.
func (b *bench) mustHaveAnswered() {
	b.t.Helper()
	for on, counts := range b.tally {
		if counts[sameAnswer] == 0 {
			b.t.Errorf("%s %s never succeeded on both servers", on.protocol, on.name)
		}
	}
}
