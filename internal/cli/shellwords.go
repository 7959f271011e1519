package cli

import "strings"

// shellWords splits a line as a shell would, and expands nothing. A quote may be open, and
// the last word is empty if the line ends in a space.
func shellWords(line string) []string {
	var words []string
	var word strings.Builder
	var quote rune
	var begun, escaped bool
	for _, r := range line {
		switch {
		case escaped:
			if escaped = false; r != '\n' {
				word.WriteRune(r)
				begun = true
			}
		case r == '\\' && quote != '\'':
			escaped = true
		case quote != 0 && r == quote:
			quote = 0
		case quote == 0 && (r == '\'' || r == '"'):
			quote, begun = r, true
		case quote == 0 && strings.ContainsRune(" \t\n", r):
			if begun {
				words, begun = append(words, word.String()), false
				word.Reset()
			}
		default:
			word.WriteRune(r)
			begun = true
		}
	}
	return append(words, word.String())
}
