package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// completeWord is what the shells' scripts call, with the line up to the cursor. It is no
// command of kong's, which would refuse to run it while any variable has a bad value.
const completeWord = "__complete"

// An offer is what may stand at the cursor.
type offer struct {
	kind  offerKind
	words []choice
}

// An offerKind leaves paths to the shell, which knows how to expand and quote them.
type offerKind string

const (
	offerWords offerKind = "words"
	offerFiles offerKind = "files"
	offerDirs  offerKind = "dirs"
)

// A choice is a word that no shell needs quoted.
type choice struct{ word, help string }

// complete prints the kind of offer, the --flag= that leads the word if one does, and then
// each choice with its help after a tab.
func complete(w io.Writer, app *kong.Application, line string) {
	words := shellWords(line)
	if len(words) < 2 {
		return
	}
	typed, word := readLine(app, words[1:len(words)-1]), words[len(words)-1]
	var lead string
	if name, value, cut := strings.Cut(word, "="); cut && typed.takesFlags() && typed.flag(name) != nil {
		typed.pending, lead, word = typed.flag(name), name+"=", value
	}
	o := typed.offer(word)
	choices := slices.DeleteFunc(o.words, func(c choice) bool { return !strings.HasPrefix(strings.ToLower(c.word), strings.ToLower(word)) })
	slices.SortFunc(choices, func(a, b choice) int { return cmp.Compare(a.word, b.word) })
	choices = slices.CompactFunc(choices, func(a, b choice) bool { return a.word == b.word })
	// Shells choke on more. The last stays, so that they work out the same common start.
	const most = 500
	if len(choices) > most {
		choices = slices.Delete(choices, most-1, len(choices)-1)
	}
	fmt.Fprintf(w, "%s\n%s\n", cmp.Or(o.kind, offerWords), lead)
	for _, c := range choices {
		fmt.Fprintln(w, strings.TrimSpace(c.word+"\t"+c.help))
	}
}

// A typedLine is the words before the cursor, as kong's model sees them.
type typedLine struct {
	command *kong.Node
	args    []string
	// given has the values of the flags, by name, and pending is one that lacks its value.
	given   map[string]string
	pending *kong.Flag
	// pastFlags is true after --, and redirecting just after < or >.
	pastFlags, redirecting bool
}

func readLine(app *kong.Application, words []string) *typedLine {
	t := &typedLine{command: app.Node, given: map[string]string{}}
	for i, word := range words {
		name, value, cut := strings.Cut(word, "=")
		child := slices.IndexFunc(t.command.Children, func(n *kong.Node) bool { return n.Name == word })
		switch flag := t.flag(name); {
		case t.redirecting || word == "<" || strings.HasSuffix(word, ">"):
			t.redirecting = !t.redirecting
		case t.pending != nil:
			t.given[t.pending.Name], t.pending = word, nil
		case t.takesFlags() && word == "--":
			t.pastFlags = true
		case t.takesFlags() && flag != nil:
			if t.given[flag.Name] = value; !cut && !flag.IsBool() {
				t.pending = flag
			}
		case t.takesFlags() && strings.HasPrefix(word, "-"), i == 0 && word == "help":
		case child >= 0 && t.args == nil:
			t.command = t.command.Children[child]
		default:
			t.args = append(t.args, word)
		}
	}
	return t
}

func (t *typedLine) takesFlags() bool {
	return t.pending == nil && !t.pastFlags && !t.command.Passthrough
}

func (t *typedLine) flags() []*kong.Flag {
	return slices.Concat(t.command.AllFlags(true)...)
}

func (t *typedLine) flag(word string) *kong.Flag {
	for _, f := range t.flags() {
		if word == "--"+f.Name || f.Short != 0 && word == "-"+string(f.Short) {
			return f
		}
	}
	return nil
}

// spent reports whether f was given already, or is ruled out by a flag that was.
func (t *typedLine) spent(f *kong.Flag) bool {
	return slices.ContainsFunc(t.flags(), func(other *kong.Flag) bool {
		_, given := t.given[other.Name]
		if other == f {
			return given && !f.IsCumulative()
		}
		return given && slices.ContainsFunc(f.Xor, func(group string) bool { return slices.Contains(other.Xor, group) })
	})
}

// next returns the argument that comes next, or nil.
func (t *typedLine) next() *kong.Positional {
	switch all := t.command.Positional; {
	case len(t.args) < len(all):
		return all[len(t.args)]
	case len(all) > 0 && all[len(all)-1].IsCumulative():
		return all[len(all)-1]
	}
	return nil
}

func (t *typedLine) offer(word string) (o offer) {
	switch {
	case t.redirecting || t.command.Passthrough:
		o.kind = offerFiles
	case t.pending != nil:
		o = t.values(t.pending.Value)
	case t.takesFlags() && (strings.HasPrefix(word, "-") || t.command.Leaf() && t.next() == nil):
		for _, f := range t.flags() {
			if !t.spent(f) {
				o.words = append(o.words, choice{"--" + f.Name, firstSentence(f.Help)})
			}
		}
	case t.next() != nil:
		o = t.values(t.next())
		o.words = slices.DeleteFunc(o.words, func(c choice) bool { return slices.Contains(t.args, c.word) })
	case t.args == nil:
		for _, child := range t.command.Children {
			if !child.Hidden {
				o.words = append(o.words, choice{child.Name, firstSentence(child.Help)})
			}
		}
	}
	return o
}

func firstSentence(help string) string {
	first, _, _ := strings.Cut(help, ". ")
	return strings.TrimSuffix(first, ".")
}
