package ipxe_test

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rackwake/rackwake/internal/ipxe"
	"github.com/rackwake/rackwake/internal/testkit"
)

func TestWords(t *testing.T) {
	for word, ok := range map[string]bool{
		"console=ttyS0,115200n8": true, "ds=nocloud;s=x": true, "a#b": true, `rd.x=\x20y`: true,
		"||": false, "&&": false, ";": false, "#x": false, "x=${net0/ip}": false, `x\`: false, "a\nshell": false, "a\x00": false, "é": false,
	} {
		if _, err := ipxe.ParseWord(word); (err == nil) != ok {
			t.Errorf("%q: %v", word, err)
		}
	}
}

// Whatever a broken file makes the reason say, it stays the text of one echo.
func TestReasonStaysText(t *testing.T) {
	clean := strings.Split(string(ipxe.Hold("http://s", "mac=52-54-00-00-00-01", "x")), "\n")
	piece := rapid.SampledFrom([]string{"\n", "\r", " ", "\t", "\v", "|", "&", ";", "#", "$", "{", "}", `\`, "shell", "\x00", "\u00a0"})
	testkit.Property(t, func(t *rapid.T) {
		reason := strings.Join(rapid.SliceOf(piece).Draw(t, "reason"), "")
		lines := strings.Split(string(ipxe.Hold("http://s", "mac=52-54-00-00-00-01", reason)), "\n")
		if len(lines) != len(clean) || !slices.Equal(lines[2:], clean[2:]) {
			t.Fatalf("the script has other lines: %q", lines)
		}
		for _, token := range strings.Fields(lines[1]) {
			if slices.Contains([]string{"||", "&&", ";"}, token) || strings.Contains(token, "${") || strings.HasSuffix(token, `\`) {
				t.Fatalf("iPXE would act on %q", token)
			}
		}
	})
}
