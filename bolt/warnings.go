package bolt

import (
	"log/slog"
	"strings"
	"sync"
)

// warnings passes Drey's messages on to a Logger, in order. It does so on a goroutine of its
// own, because Drey may hold its locks while it logs, and the Logger may use the database.
// Nil passes nothing on.
type warnings struct {
	to Logger

	mu      sync.Mutex
	waiting []string
	// done is closed when the goroutine ends, and is nil while there is none.
	done chan struct{}
}

func newWarnings(to Logger) *warnings {
	if to == nil {
		return nil
	}
	return &warnings{to: to}
}

// logger returns the logger to give Drey.
func (w *warnings) logger() *slog.Logger {
	if w == nil {
		return nil
	}
	return slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{Level: slog.LevelWarn}))
}

// Write takes one message. It drops it if the Logger is far behind.
func (w *warnings) Write(line []byte) (int, error) {
	const mostWaiting = 1024
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.waiting) < mostWaiting {
		w.waiting = append(w.waiting, strings.TrimSpace(string(line)))
	}
	if w.done == nil {
		w.done = make(chan struct{})
		go w.deliver(w.done)
	}
	return len(line), nil
}

func (w *warnings) deliver(done chan<- struct{}) {
	defer close(done)
	for lines := w.take(); len(lines) > 0; lines = w.take() {
		for _, line := range lines {
			w.to.Warning(line)
		}
	}
}

// take returns the messages that wait. If there are none, the goroutine must end.
func (w *warnings) take() (lines []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	lines, w.waiting = w.waiting, nil
	if len(lines) == 0 {
		w.done = nil
	}
	return lines
}

// await returns once the Logger has had every message so far.
func (w *warnings) await() {
	if w == nil {
		return
	}
	w.mu.Lock()
	done := w.done
	w.mu.Unlock()
	if done != nil {
		<-done
	}
}
