// Package progress draws the commands' progress bar. It is apart from package cli
// so that the server, which draws none, does not depend on the library that does.
package progress

import (
	"io"
	"time"

	"github.com/schollz/progressbar/v3"
)

// RedrawInterval is how often to call Show. It is also how long work must last
// to get a bar at all.
const RedrawInterval = 200 * time.Millisecond

// Task describes the work that a bar measures.
type Task struct {
	Title   string
	Total   int64 // 0 if unknown, which shows a spinner
	InBytes bool
}

// Bar is one line on a terminal, for one goroutine to use. It ignores errors,
// because a bar that cannot be drawn must not stop the work.
type Bar struct {
	task Task
	bar  *progressbar.ProgressBar
}

// NewBar starts the task's clock, and draws nothing yet.
func NewBar(terminal io.Writer, task Task) *Bar {
	options := []progressbar.Option{
		progressbar.OptionSetWriter(terminal),
		progressbar.OptionSetDescription(task.Title),
		progressbar.OptionSetWidth(20),
		progressbar.OptionShowBytes(task.InBytes),
		progressbar.OptionShowTotalBytes(false),
		progressbar.OptionUseIECUnits(true),
		progressbar.OptionSetSpinnerChangeInterval(0), // This keeps it from starting a goroutine.
	}
	length := task.Total
	if length <= 0 {
		length = -1
		if task.InBytes {
			options = append(options, progressbar.OptionShowCount())
		}
	}
	bar := progressbar.NewOptions64(length, options...)
	// These start the bar's two clocks, or its first rate would be infinite.
	bar.StartWithoutRender()
	_ = bar.Add(0)
	return &Bar{task, bar}
}

// Show draws the bar with so much of the task done.
func (b *Bar) Show(done int64) {
	if b.task.Total > 0 {
		// A full bar stops drawing, and the commit is still to come.
		_ = b.bar.Set64(min(done, b.task.Total-1))
	} else if b.task.InBytes {
		_ = b.bar.Set64(done)
	}
	_ = b.bar.RenderBlank()
}

// Clear erases whatever Show has drawn.
func (b *Bar) Clear() { _ = b.bar.Clear() }
