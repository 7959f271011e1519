package yamldoc

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rackwake/rackwake/internal/problem"
)

var (
	linePrefix    = regexp.MustCompile(`line (\d+): (.*)`)
	unknownAnchor = regexp.MustCompile(`unknown anchor '(.*)' referenced`)
	// quotedValue may be a password, and errors reach the dashboard and machines' consoles.
	quotedValue = regexp.MustCompile("(?s)(cannot (?:unmarshal|decode) \\S+) `.*?`( into | as a )")
)

// Errors turns the error of a YAML decoder, which has lines only in its text,
// into problems.
func Errors(file string, err error) problem.List {
	var problems problem.List
	text := quotedValue.ReplaceAllString(err.Error(), "$1$2")
	for _, match := range linePrefix.FindAllStringSubmatch(text, -1) {
		line, _ := strconv.Atoi(match[1]) // the pattern admits only digits
		problems.Errorf(problem.Place{File: file, Line: line}, "%s; %s", match[2], mend(match[2]))
	}
	if problems == nil {
		message := strings.TrimPrefix(text, "yaml: ")
		problems.Errorf(problem.Place{File: file, Line: 1}, "%s; %s", message, mend(message))
	}
	return problems
}

func mend(message string) string {
	switch {
	case strings.Contains(message, "cannot unmarshal"):
		return "this key takes another kind of value"
	case strings.Contains(message, "already defined"):
		return "keep one of the two"
	case strings.Contains(message, "cannot start any token"):
		return "put a value that starts with @, % or ` in quotes, and indent with spaces"
	default:
		return "check the YAML here and just below: indent with spaces, close each quote and bracket, and put a space after each colon"
	}
}

// pasteFaults are what copying from a web page leaves behind. They are hard to see,
// and the parser's message does not name them.
var pasteFaults = []struct {
	pattern *regexp.Regexp
	message string
}{
	{regexp.MustCompile("^```"), "this is a Markdown code fence; remove the line"},
	{regexp.MustCompile(`^ *\t`), "this line is indented with a tab; indent with spaces"},
	{regexp.MustCompile(`(^ *-?|:)\x{a0}`), "this line has a no-break space; type an ordinary space in its place"},
}

func syntaxError(file string, text []byte, err error) problem.List {
	problems, lines := Errors(file, err), strings.Split(string(text), "\n")
	// The parser gives no line for this, and quotes the name, which may be a password.
	if anchor := unknownAnchor.FindStringSubmatch(err.Error()); anchor != nil {
		alias := regexp.MustCompile(`^(|[^#]*[\s\[{,])\*` + regexp.QuoteMeta(anchor[1]) + `([^\w-]|$)`)
		return problem.Fail(problem.Place{File: file, Line: 1 + max(0, slices.IndexFunc(lines, alias.MatchString))},
			"a value that starts with * names an anchor, and there is no such one above; set it with &, or put the value in quotes")
	}
	// The parser may notice a line early or late.
	for i := max(0, problems[0].Line-2); i < min(len(lines), problems[0].Line+1); i++ {
		for _, fault := range pasteFaults {
			if fault.pattern.MatchString(lines[i]) {
				return problem.Fail(problem.Place{File: file, Line: i + 1}, "%s", fault.message)
			}
		}
	}
	return problems
}
