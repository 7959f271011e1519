package terraform

const (
	// maxSteps bounds the values that a file's expressions make and visit. Each byte
	// that is read adds one, so that a long plain list is never refused.
	maxSteps = 1_000_000
	// maxBytes bounds the text that they make and visit.
	maxBytes = 256 << 20
	// maxDepth bounds the nesting of expressions, references and values.
	maxDepth = 200
)

var (
	errDeep = final("this is nested deeper than the limit of %d levels; flatten it", maxDepth)
	errHuge = final("this number has too many digits; put it in quotes if it is text")
)

// A budget is the work that one file may cause.
type budget struct {
	steps, bytes, depth int
	// spent is the error with which it ran out.
	spent error
}

func (b *budget) allow(bytesRead int) {
	b.steps -= bytesRead
}

// spend is called before the work is done.
func (b *budget) spend(steps, bytes int) error {
	b.steps, b.bytes = b.steps+steps, b.bytes+bytes
	switch {
	case b.spent != nil:
	case b.steps > maxSteps:
		b.spent = final("the file's expressions take more than the limit of %d steps; use fewer or shorter loops", maxSteps)
	case b.bytes > maxBytes:
		b.spent = final("the file's expressions handle more text than the limit of %d MiB; use fewer or shorter ones", maxBytes>>20)
	}
	return b.spent
}
