package fetch

import (
	"io"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
)

// A bar shows on a terminal how much has been written to it.
type bar struct {
	progress *mpb.Progress
	line     *mpb.Bar
}

func newBar(terminal io.Writer, name string, done, total int64) bar {
	progress := mpb.New(mpb.WithOutput(terminal))
	line := progress.AddBar(total, mpb.BarRemoveOnComplete(),
		mpb.PrependDecorators(decor.Name(name+" ")), mpb.AppendDecorators(decor.CountersKibiByte(" % .0f / % .0f")))
	line.SetCurrent(done)
	return bar{progress, line}
}

func (b bar) Write(p []byte) (int, error) {
	b.line.IncrBy(len(p))
	return len(p), nil
}

func (b bar) remove() {
	b.line.Abort(true)
	b.progress.Wait()
}
