package ipxe_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/rackwake/rackwake/internal/ipxe"
)

// acts finds what iPXE would act on in a line: an operator, a comment, a setting, a
// joined line, or a byte that is not text.
var acts = regexp.MustCompile(` (\|\||&&|;)( |$)| #|\$\{|\\$|[^ -~]`)

func FuzzTextStaysText(f *testing.F) {
	for _, seed := range []string{"console=ttyS0", "a || shell", "a\nshell", "a\rshell", "${net0/ip}", `a\`, "#a", ";", "&&", "é", strings.Repeat("a", 599) + `\b`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		const before = "#!ipxe\necho Rackwake cannot start this machine:"
		after := strings.TrimPrefix(string(ipxe.Hold("http://s", "q", "")), before)
		script := string(ipxe.Hold("http://s", "q", text))
		if shown := strings.TrimSuffix(strings.TrimPrefix(script, before), after); acts.MatchString(shown) {
			t.Errorf("the reason is more than text in:\n%s", script)
		}
		if word, err := ipxe.ParseWord(text); err == nil && (string(word) != text || strings.Contains(text, " ") || acts.MatchString(" "+text)) {
			t.Errorf("%q passes as the word %q", text, word)
		}
	})
}
