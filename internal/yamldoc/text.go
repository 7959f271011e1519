package yamldoc

import (
	"bytes"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/rackwake/rackwake/internal/problem"
)

// Text returns a file's text as UTF-8 with LF line ends, however it was saved.
func Text(file string, raw []byte) ([]byte, problem.List) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil {
		return nil, problem.Fail(problem.Place{File: file}, "%v; save the file as UTF-8", err)
	}
	at := problem.Place{File: file}
	for line := range bytes.Lines(text) {
		at.Line++
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, problem.Fail(at, "this line is not UTF-8 text; save the file as UTF-8")
		}
	}
	return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), nil
}
