package grub_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/rackwake/rackwake/internal/grub"
	"github.com/rackwake/rackwake/internal/ipxe"
)

// literal is a word in which GRUB expands nothing: quoted runs, and escaped quotes.
const literal = `(?:'[ -&(-~]*'|\\')+`

var (
	echoes = regexp.MustCompile(`^echo ` + literal + `\n(exit 1\n)?$`)
	boots  = regexp.MustCompile(`^echo ` + literal + `\nif linux /assets/os/kernel(?: ` + literal + `){4} (` + literal + `); then\n  if initrd `)
	pieces = regexp.MustCompile(`'([^']*)'|\\(')`)
)

func FuzzTextStaysText(f *testing.F) {
	for _, seed := range []string{"console=ttyS0", "';halt;'", `a\'b`, "$root", "a\nhalt", `"{x}"`, "é\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, config := range [][]byte{grub.Hold(text), grub.Unlisted(text)} {
			if !echoes.Match(config) {
				t.Errorf("this is more than an echo:\n%s", config)
			}
		}
		word, err := ipxe.ParseWord(text)
		if err != nil {
			return
		}
		config := string(grub.Live(ipxe.Live{Name: text, OS: "os", Args: []ipxe.Word{word}}))
		if match := boots.FindStringSubmatch(strings.TrimSpace(config)); match == nil || pieces.ReplaceAllString(match[1], "$1$2") != text {
			t.Errorf("the kernel does not get %q from:\n%s", text, config)
		}
	})
}
