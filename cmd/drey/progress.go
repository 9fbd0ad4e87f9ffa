package main

import (
	"sync/atomic"
	"time"

	"github.com/dreydb/drey/internal/cli/progress"
)

// task describes long work for its progress bar.
type task struct {
	title   string
	total   int64 // 0 if unknown, which shows a spinner
	inBytes bool
	hidden  bool // the terminal is busy with the data itself
}

// withProgress runs work, which adds to done as it goes and prints nothing. A
// terminal shows a bar meanwhile, which is gone when withProgress returns.
func (c *console) withProgress(t task, work func(done *atomic.Int64) error) error {
	var done atomic.Int64
	if name, _ := c.lookupEnv("TERM"); t.hidden || !c.stderrTerminal || name == "dumb" {
		return work(&done)
	}
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		c.drawProgress(t, &done, stop)
	}()
	defer func() {
		close(stop)
		<-stopped
	}()
	return work(&done)
}

func (c *console) drawProgress(t task, done *atomic.Int64, stop <-chan struct{}) {
	bar := progress.NewBar(c.stderr, progress.Task{Title: t.title, Total: t.total, InBytes: t.inBytes})
	defer bar.Clear()
	ticker := time.NewTicker(progress.RedrawInterval)
	defer ticker.Stop()
	for {
		select {
		case <-stop:
			return
		case <-ticker.C:
			bar.Show(done.Load())
		}
	}
}
