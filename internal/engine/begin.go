package engine

import (
	"context"

	"github.com/dreydb/drey/internal/fault"
)

// Begin starts a transaction.
func (e *Engine) Begin(mode Mode) (*Txn, error) {
	// Asked before the view is pinned, so that refused callers keep no slot busy,
	// and again after, so that Close has either been seen or sees the slot.
	if e.life.closing.Load() {
		return nil, ErrClosed
	}
	if mode != Read {
		return e.beginWriting(mode)
	}
	t := e.views.pin(&e.views.visible)
	if e.life.closing.Load() {
		t.release()
		return nil, ErrClosed
	}
	// The clock comes after the view, so no merge in it has seen a later time.
	if t.view.expiring() {
		t.readClock()
	}
	return t, nil
}

func (e *Engine) beginWriting(mode Mode) (*Txn, error) {
	if e.config.ReadOnly {
		return nil, e.errReadOnly()
	}
	if mode == Write {
		e.writer.lock()
		e.catchUp()
		return e.startWriting(e.views.pin(&e.views.latest), Write)
	}
	// An optimistic transaction does not wait for the lock, whose holder has caught up.
	if e.isBehind() && e.writer.TryLock() {
		e.catchUp()
		e.writer.Unlock()
	}
	return e.startWriting(e.conflicts.enter(&e.views), mode)
}

// BeginWriteUntil starts a write transaction, unless ctx ends before it has its turn.
func (e *Engine) BeginWriteUntil(ctx context.Context) (*Txn, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if ctx.Done() == nil || e.config.ReadOnly || e.life.closing.Load() {
		return e.Begin(Write) // which need not give up, or refuses at once
	}
	locked := e.writer.TryLock()
	if locked && (e.merges.Throttle.Owed() || e.isBehind()) {
		e.writer.Unlock()
		locked = false
	}
	if !locked {
		if err := e.writer.lockUntil(ctx, e.catchUp); err != nil {
			return nil, err
		}
	}
	return e.startWriting(e.views.pin(&e.views.latest), Write)
}

// startWriting readies a transaction that may write. One of mode Write takes over the
// writer lock.
func (e *Engine) startWriting(t *Txn, mode Mode) (*Txn, error) {
	t.mode, t.unsynced, t.locked = mode, e.config.NoSync, mode == Write
	if err := e.prepareToWrite(); err != nil {
		t.abandon()
		return nil, err
	}
	t.readClock()
	t.startRecording(e.levelFor(t))
	return t, nil
}

// isBehind reports whether the log has failed, or deletes have taken much of the
// room on a full disk.
func (e *Engine) isBehind() bool {
	return e.journal.Err() != nil || e.reserve.MergeDue()
}

// catchUp does what a writer must wait for. It needs the writer lock, and no view
// pinned. Whatever fails here is met again by a commit that needed it.
func (e *Engine) catchUp() {
	if e.life.closing.Load() {
		return // the files may be closed already
	}
	e.merges.Throttle.Wait(e.life.ctx)
	if !e.isBehind() {
		return
	}
	if fault.Guard(e.flusher.resume) == nil && e.reserve.MergeDue() {
		_ = e.mergeDeletes()
	}
}

// prepareToWrite confirms the manifest and checks the folder, if that is due. It
// returns why the transaction may not write, which includes a failure of
// background work that no writer has been told of yet.
func (e *Engine) prepareToWrite() error {
	if e.life.closing.Load() {
		return ErrClosed
	}
	if err := e.journal.Err(); err != nil {
		return err
	}
	if err := e.files.Confirm(); err != nil {
		return err
	}
	if err := e.files.Prepare(); err != nil {
		return err
	}
	for i := range e.tasks {
		if task := &e.tasks[i]; task.reported {
			if err := task.worker.TakeUnreported(); err != nil {
				return err
			}
		}
	}
	return nil
}

// readClock notes when the transaction started. If the user's clock panics, the
// transaction is over.
func (t *Txn) readClock() {
	read := false
	defer func() {
		if !read {
			t.abandon()
		}
	}()
	t.started = t.engine.config.clock()
	t.now, read = t.started.UnixMilli(), true
}

// abandon ends a transaction that its user never had, and so has seen nothing.
func (t *Txn) abandon() {
	t.unlock()
	if t.reads != nil {
		t.engine.conflicts.leave(t)
	}
	t.release()
}
