package engine

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/dreydb/drey/internal/fault"
	"github.com/dreydb/drey/internal/version"
	"github.com/dreydb/drey/internal/vfs"
)

// Close refuses new transactions, waits for the open ones, and leaves the store
// with no log to replay. Later calls wait for the first, and return nil.
func (e *Engine) Close() (err error) {
	e.life.close.Do(func() {
		e.life.end()
		e.views.shown.Raise()
		e.awaitTransactions()
		e.life.work.Wait()
		e.watchers.Close()
		if !e.config.ReadOnly {
			e.keepHistoryBeforeClose()
			err = e.shutDown()
		}
		e.closeFiles()
	})
	return err
}

// awaitTransactions polls, since ending a transaction signals nobody.
func (e *Engine) awaitTransactions() {
	defer e.writer.hints.start(waitToClose)()
	for nap := 20 * time.Microsecond; e.views.slots.anyInUse(); nap = min(2*nap, 10*time.Millisecond) {
		time.Sleep(nap)
	}
}

// shutDown holds the writer lock to the end. Whoever gets it next is refused.
func (e *Engine) shutDown() error {
	e.writer.Lock()
	defer e.writer.Unlock()
	e.staging.Close()
	e.reserve.Close()
	missing := e.flusher.leaveCarried()
	err := e.flusher.drain(func() {})
	// With NoSync the flush was to make the last commits durable. If it has not, the log must.
	if syncErr := e.journal.WaitDurable(e.views.Last()); syncErr != nil {
		return fault.Combine(err, syncErr)
	}
	if err == nil && (!e.files.Current().Closed || e.files.Stale()) {
		err = e.markClosed()
	}
	err = cmp.Or(err, missing)
	if vfs.IsTransient(err) && e.files.Dir.Stopped() == nil {
		// Every commit is durable all the same, and the next Open recovers them.
		e.log.Warn("drey: closing without a flush", slog.Any("error", err))
		return nil
	}
	return err
}

func (e *Engine) markClosed() error {
	missing := e.files.Recheck() // the flush has mended a missing log
	if e.files.Prepared() {
		if err := fault.Guard(e.merges.BeforeClose); err != nil {
			e.merges.Worker.Failed(err) // which loses nothing
		}
	}
	return cmp.Or(e.files.Apply(version.Edit{Cause: version.Close}), missing)
}

// closeFiles closes everything, when nothing else is running. A Begin that is
// about to be refused may have pinned a view, but only the last.
func (e *Engine) closeFiles() {
	e.life.cancel()
	e.journal.Close()
	e.files.Close()
}
