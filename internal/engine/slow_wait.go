package engine

import (
	"log/slog"
	"reflect"
	"runtime"
	"strings"
	"time"
)

// slowWaits logs a hint for whoever has waited too long. It tells one who may be
// waiting for itself from the rest by the waiter's own stack, so that a transaction
// need not find out which goroutine it runs on.
type slowWaits struct {
	// log is nil if nobody would hear the hint.
	log   *slog.Logger
	after time.Duration
}

// A waitKind is what the hint knows of one reason to wait.
type waitKind struct {
	waiter string
	// blockedBy names the function that calls a transaction's function, for the
	// transactions that this waits for.
	blockedBy string
	// otherwise is the likely cause if the waiter is inside none of those.
	otherwise string
}

var (
	waitToWrite = waitKind{"a write", "runAsWriter", "another write transaction is slow or was never ended, or the disk is slow"}
	waitToClose = waitKind{"Close", "Run", "a transaction is slow or was never ended"}
)

// runAsWriter only marks the stack of a function that runs under the writer lock.
//
//go:noinline
func runAsWriter[Handle any](fn func(Handle) error, handle Handle) error { return fn(handle) }

// start logs the hint unless its result is called soon.
func (w slowWaits) start(kind waitKind) (done func() bool) {
	if w.log == nil {
		return func() bool { return true }
	}
	stack := make([]uintptr, 64)
	stack = stack[:runtime.Callers(2, stack)]
	return time.AfterFunc(w.after, func() {
		cause := kind.otherwise
		if hasFrame(stack, kind.blockedBy) {
			cause = "it was called inside a transaction's function, and waits for itself if that is of this store; there use tx, not db"
		}
		w.log.Warn("drey: "+kind.waiter+" is still waiting: "+cause, slog.Duration("waited", w.after))
	}).Stop
}

// hasFrame reports whether a stack passes through a generic function of this package.
func hasFrame(stack []uintptr, function string) bool {
	prefix := reflect.TypeFor[Txn]().PkgPath() + "." + function + "["
	frames := runtime.CallersFrames(stack)
	for {
		frame, more := frames.Next()
		if found := strings.HasPrefix(frame.Function, prefix); found || !more {
			return found
		}
	}
}
