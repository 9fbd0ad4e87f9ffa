package engine

import (
	"errors"
	"log/slog"
	"time"

	"github.com/dreydb/drey/internal/vfs"
)

// Close refuses new transactions, waits for the open ones, and leaves the store
// with no log to replay. Later calls wait for the first, and return nil.
func (e *Engine) Close() (err error) {
	e.closeOnce.Do(func() {
		e.admission.Lock()
		e.closing.Store(true)
		e.admission.Unlock()
		e.endLife() // abandons any merge
		e.awaitTransactions()
		e.work.Wait()
		e.watchers.closeAll()
		if !e.config.ReadOnly {
			err = e.shutDown()
		}
		e.releaseFiles()
	})
	return err
}

// awaitTransactions polls, since ending a transaction signals nobody.
func (e *Engine) awaitTransactions() {
	defer e.warnIfSlow("Close")()
	for nap := 20 * time.Microsecond; ; nap = min(2*nap, 10*time.Millisecond) {
		open := false
		for range e.views.inUse {
			open = true
		}
		if !open {
			return
		}
		time.Sleep(nap)
	}
}

func (e *Engine) shutDown() error {
	e.reserve.drop()
	e.writer.Lock()
	e.shuttingDown = true
	log := e.journal.log.Load()
	err := e.rest()
	// With NoSync the flush was to make the last commits durable. Now the log must.
	if unflushed := e.frozen != nil || e.journal.log.Load() != nil; unflushed && log != nil && e.stopped() == nil {
		err = combine(err, e.syncLog(log))
	}
	if err == nil && !e.recorded.closed {
		if err := guarded(e.mergeBeforeClose); err != nil {
			e.settler.note(e, "merge", err) // loses nothing
		}
		err = e.apply(edit{closing: true})
	}
	if errors.Is(err, vfs.ErrNoSpace) && e.stopped() == nil {
		// Every commit is durable all the same, and the next Open recovers them.
		e.log(slog.LevelWarn, "closing without a flush", slog.Any("error", err))
		return nil
	}
	return err
}

// releaseFiles closes everything, when nothing else is running.
func (e *Engine) releaseFiles() {
	e.endLife()
	for _, log := range e.journal.open.all() {
		log.Close()
	}
	if e.stream.writer != nil {
		e.stream.writer.Close()
	}
	e.views.latest.Load().tables.Close()
	// A Begin that is about to be refused may hold a view, but only the last.
	e.emptyTrash()
	for _, file := range e.ledger.files.All() {
		file.Close()
	}
	e.dir.Close()
}
