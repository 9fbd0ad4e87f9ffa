package main

import (
	"io"
	"sync/atomic"

	"github.com/dreydb/drey/internal/cli/progress"
)

// status is how far one step has come.
type status struct {
	Step        string
	Done, Total int64 // in the source's records; Total is 0 if unknown
}

// meter is a status that one goroutine advances and another reads.
type meter struct {
	step atomic.Pointer[status]
	done atomic.Int64
}

func (m *meter) begin(step string, total int64) {
	m.done.Store(0)
	m.step.Store(&status{Step: step, Total: total})
}

func (m *meter) read() *status {
	step := m.step.Load()
	if step == nil {
		return nil
	}
	return &status{step.Step, m.done.Load(), step.Total}
}

// display shows a new bar for each step.
type display struct {
	to   io.Writer
	step string
	bar  *progress.Bar // nil before the first step
}

func (d *display) show(s status) {
	if s.Step != d.step {
		d.clear()
		d.step, d.bar = s.Step, progress.NewBar(d.to, progress.Task{Title: s.Step, Total: s.Total})
	}
	d.bar.Show(s.Done)
}

func (d *display) clear() {
	if d.bar != nil {
		d.bar.Clear()
	}
}
