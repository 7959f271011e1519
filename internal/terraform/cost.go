package terraform

import (
	"math"
	"regexp"
	"strconv"
	"strings"
)

// These are the costs of the functions whose work can outgrow their arguments.

var (
	formatVerb = regexp.MustCompile(`%[-+# 0]*(\d*)(?:\.(\d*))?(?:\[\d+\])?(.?)`)
	hugeNumber = regexp.MustCompile(`^[-+]?[\d.]+[eEpP][-+]?\d{5,}$`)
)

// times multiplies, and stops at a number that is past every limit.
func times(a, b int) int {
	return int(min(float64(a)*float64(b), math.MaxInt32))
}

// written is the most that a value takes as JSON, but for escapes.
func written(v *value) int {
	const mostPerNode = 32
	return v.bytes + times(v.nodes, mostPerNode)
}

func encodeCost(args []*value) (steps, bytes int) {
	return 0, times(written(args[0]), 2+args[0].depth/4)
}

// decodeCost counts the values in JSON or CSV. The library reads a value again for
// each bracket around it.
func decodeCost(args []*value) (steps, bytes int) {
	depth, quoted, escaped := 1, false, false
	for _, c := range []byte(args[0].AsString()) {
		switch bytes += depth; {
		case escaped:
			escaped = false
		case c == '\n' || c == ',':
			steps += depth
		case c == '"':
			quoted = !quoted
		case quoted:
			escaped = c == '\\'
		case c == '[' || c == '{':
			depth++
			steps += depth
		case c == ']' || c == '}':
			depth = max(1, depth-1)
		}
	}
	return steps, bytes
}

func formatCost(args []*value) (steps, bytes int) {
	return formatOnce(args[0].AsString(), args[1:])
}

func formatListCost(args []*value) (steps, bytes int) {
	rounds := 1
	var values []*value
	for _, arg := range args[1:] {
		if arg.isList() {
			rounds, values = max(rounds, len(arg.items)), append(values, arg.items...)
		} else {
			values = append(values, arg)
		}
	}
	steps, bytes = formatOnce(args[0].AsString(), values)
	return times(steps, rounds), times(bytes, rounds)
}

func formatOnce(format string, values []*value) (steps, bytes int) {
	if steps = strings.Count(format, "%"); steps > maxSteps {
		return steps, 0
	}
	longest, huge := 0, false
	for _, v := range values {
		longest, huge = max(longest, written(v)), huge || v.isText() && hugeNumber.MatchString(v.AsString())
	}
	bytes = len(format)
	for _, verb := range formatVerb.FindAllStringSubmatch(format, -1) {
		if huge && !strings.ContainsAny(verb[3], "sqv%") {
			return steps, math.MaxInt32
		}
		for _, digits := range verb[1:3] {
			n, _ := strconv.ParseInt(digits, 10, 32) // 0 if there are none, and it saturates
			bytes += int(n)
		}
		bytes += longest
	}
	return steps, bytes
}

func distinctCost(args []*value) (steps, bytes int) {
	return times(args[0].nodes, args[0].width) / 2, 0
}

func indentCost(args []*value) (steps, bytes int) {
	spaces, _ := args[0].AsBigFloat().Int64() // it saturates
	return 0, times(int(max(0, spaces)), 1+strings.Count(args[1].AsString(), "\n"))
}

func joinCost(args []*value) (steps, bytes int) {
	for _, list := range args[1:] {
		bytes += times(args[0].bytes, len(list.items))
	}
	return 0, bytes
}

func splitCost(args []*value) (steps, bytes int) {
	return strings.Count(args[1].AsString(), args[0].AsString()), 0
}

func replaceCost(args []*value) (steps, bytes int) {
	return 0, times(strings.Count(args[0].AsString(), args[1].AsString()), args[2].bytes)
}

func regexCost(args []*value) (steps, bytes int) {
	return args[0].bytes, times(args[0].bytes, args[1].bytes)
}

func regexReplaceCost(args []*value) (steps, bytes int) {
	return args[1].bytes, times(1+args[0].bytes, args[1].bytes+args[2].bytes)
}
