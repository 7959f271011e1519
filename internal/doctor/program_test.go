package doctor

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"strings"
	"testing"

	"github.com/rackwake/rackwake/internal/site"
	"github.com/rackwake/rackwake/internal/testkit"
)

func TestArchOf(t *testing.T) {
	at := func(offset int, magic string) string { return strings.Repeat("\x00", offset) + magic }
	var packed bytes.Buffer
	w, rest := gzip.NewWriter(&packed), make([]byte, 4*headSize)
	rand.Read(rest)
	_, err := w.Write(append([]byte(at(0x38, "ARM\x64")), rest...))
	testkit.OK(t, err)
	testkit.OK(t, w.Close())
	for name, c := range map[string]struct {
		head string
		want site.Arch
	}{
		"bzImage":           {at(0x202, "HdrS"), site.AMD64},
		"Image":             {at(0x38, "ARM\x64"), site.ARM64},
		"Image.gz":          {packed.String()[:headSize], site.ARM64},
		"zboot":             {"MZ" + at(0x3a, "\x40\x00\x00\x00PE\x00\x00\x64\xaa"), site.ARM64},
		"RISC-V":            {"MZ" + at(0x3a, "\x40\x00\x00\x00PE\x00\x00\x64\x50"), "another processor"},
		"cut in its header": {"MZ" + at(0x3a, "\x40\x00\x00\x00PE\x00\x00\x64"), ""},
		"a wild pointer":    {"MZ" + at(0x3a, "\xff\xff\xff\xff"), ""},
		"an error page":     {"<html>", ""},
	} {
		testkit.Equal(t, name, archOf([]byte(c.head)), c.want)
	}
}
