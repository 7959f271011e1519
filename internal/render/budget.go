package render

import (
	"fmt"
	"reflect"
	"text/template"
	"text/template/parse"
	"unicode"
)

// text/template has no limits of its own, and a loop that writes nothing, or a variable
// that doubles, never reaches that of the result.
const (
	maxTemplateSteps = 1_000_000
	// maxTemplateText bounds what functions take and make, which holds a result several times over.
	maxTemplateText = 4 * MaxSize
)

var (
	errTemplateTooLarge = fmt.Errorf("the result is larger than the limit of %d MiB", MaxSize>>20)
	errTemplateSteps    = fmt.Errorf("the template takes more than the limit of %d steps", maxTemplateSteps)
	errTemplateText     = fmt.Errorf("the template's functions handle more text than the limit of %d MiB", maxTemplateText>>20)
)

// textMakers are those of text/template's own functions that make new text.
var textMakers = template.FuncMap{
	"print": fmt.Sprint, "printf": fmt.Sprintf, "println": fmt.Sprintln,
	"html": template.HTMLEscaper, "js": template.JSEscaper, "urlquery": template.URLQueryEscaper,
}

// An expansion is one run of a template: its result, and what that has cost.
type expansion struct {
	text           []byte
	steps, handled int
}

// Write takes an empty write for a step.
func (e *expansion) Write(p []byte) (int, error) {
	if len(p) == 0 {
		e.steps++
	}
	switch {
	case e.steps > maxTemplateSteps:
		return 0, errTemplateSteps
	case len(e.text)+len(p) > MaxSize:
		return 0, errTemplateTooLarge
	}
	e.text = append(e.text, p...)
	return len(p), nil
}

// markSteps puts an empty text at the start of a list and after each of its nodes, since
// writing is the only way in which a running template can be stopped.
func markSteps(list *parse.ListNode) {
	if list == nil {
		return
	}
	step := &parse.TextNode{NodeType: parse.NodeText, Pos: list.Pos}
	marked := []parse.Node{step}
	for _, node := range list.Nodes {
		var branch parse.BranchNode
		switch n := node.(type) {
		case *parse.IfNode:
			branch = n.BranchNode
		case *parse.RangeNode:
			branch = n.BranchNode
		case *parse.WithNode:
			branch = n.BranchNode
		}
		markSteps(branch.List)
		markSteps(branch.ElseList)
		marked = append(marked, node, step)
	}
	list.Nodes = marked
}

// metered returns functions that charge e for their arguments before they run, and for
// their results after. text/template makes an error of a function's panic.
func (e *expansion) metered(funcs template.FuncMap) template.FuncMap {
	charge := func(size int) {
		if e.handled += size; e.handled > maxTemplateText {
			panic(errTemplateText)
		}
	}
	metered := template.FuncMap{}
	for name, f := range funcs {
		plain := reflect.ValueOf(f)
		call := plain.Call
		if plain.Type().IsVariadic() {
			call = plain.CallSlice
		}
		metered[name] = reflect.MakeFunc(plain.Type(), func(args []reflect.Value) []reflect.Value {
			size := textIn(args...)
			if charge(size); name == "printf" {
				charge(formatted(args[0].String(), size))
			}
			results := call(args)
			charge(textIn(results[0]))
			return results
		}).Interface()
	}
	return metered
}

func textIn(values ...reflect.Value) (size int) {
	for _, v := range values {
		switch v.Kind() {
		case reflect.String:
			size += v.Len()
		case reflect.Interface:
			size += textIn(v.Elem())
		case reflect.Slice:
			for _, item := range v.Seq2() {
				size += textIn(item)
			}
		default:
		}
	}
	return size
}

// formatted is the most that a format adds by widths, and by using arguments of this size again.
func formatted(format string, arguments int) (size int) {
	const widest = 1_000_000 // fmt takes no more from an argument
	inVerb, width := false, 0
	for _, c := range format {
		if inVerb && '0' <= c && c <= '9' {
			width = min(10*width+int(c-'0'), maxTemplateText)
			continue
		}
		switch size, width = size+width, 0; {
		case !inVerb || c == '%' || unicode.IsLetter(c):
			inVerb = !inVerb && c == '%'
		case c == '[':
			size += arguments
		case c == '*':
			size += widest
		}
	}
	return size
}
