package engine

import (
	"sync"

	"github.com/dreydb/drey/internal/blob"
)

// valueStream is the open value file that transactions share. They append large
// values as they put them, so a commit has only the tail left to sync.
type valueStream struct {
	mu      sync.Mutex
	writer  *blob.Writer // nil until a value needs it
	account *account
}

// streamValue appends a value, and adds its file to a write set's holds.
func (e *Engine) streamValue(value []byte, by *holds) (blob.Pointer, error) {
	s := &e.stream
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := e.stopped(); err != nil {
		return blob.Pointer{}, err
	}
	if s.writer == nil {
		writer, err := blob.Create(e.dir)
		if err != nil {
			return blob.Pointer{}, e.check(err)
		}
		s.writer, s.account = writer, e.ledger.open(writer.File, e.views.latest.Load().number)
		e.settler.noteUnflushed()
	}
	e.ledger.hold(s.account, by)
	var pointer blob.Pointer
	// A fault on lent bytes must end the file too, like any failed write.
	err := guarded(func() (err error) {
		pointer, err = s.writer.Append(value)
		return err
	})
	if err != nil || s.writer.Size() >= e.trees().ValueFileBytes {
		err = combine(err, e.finishStreamLocked())
	}
	return pointer, e.check(err)
}

// syncStream makes every value so far durable: the finished files already are.
func (e *Engine) syncStream() error {
	s := &e.stream
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := e.stopped(); err != nil || s.writer == nil {
		return err
	}
	return e.check(s.writer.Sync())
}

// finishStream closes the open file, so that it can be mapped or reclaimed.
func (e *Engine) finishStream() error {
	e.stream.mu.Lock()
	defer e.stream.mu.Unlock()
	if err := e.stopped(); err != nil || e.stream.writer == nil {
		return err
	}
	return e.finishStreamLocked()
}

func (e *Engine) finishStreamLocked() error {
	s := &e.stream
	err := e.check(s.writer.Finish())
	s.writer, s.account = nil, nil
	e.settleAccounts(nil)
	return err
}

// secureValues readies a write set's value files for its commit. One that does
// not go through the log must sync them itself.
func (e *Engine) secureValues(held holds, sync bool) error {
	if len(held) == 0 {
		return nil
	}
	if sync {
		if err := e.syncStream(); err != nil {
			return err
		}
	}
	if e.ledger.lists(held) {
		return nil
	}
	e.editing.Lock()
	defer e.editing.Unlock()
	e.ledger.want(held, true)
	err := e.applyLocked(edit{})
	if err != nil && e.stopped() == nil {
		// No manifest names them, so removing them must not wait for room to save one.
		e.ledger.want(held, false)
	}
	return err
}

func (e *Engine) releaseHolds(held holds) {
	if len(held) > 0 {
		e.settleAccounts(held)
	}
}

// settleAccounts gives up holds, and sees to the files that nothing needs.
func (e *Engine) settleAccounts(released holds) {
	closed, unused := e.ledger.release(released)
	for _, a := range closed {
		e.discardValues(a, 0)
	}
	if unused || len(closed) > 0 {
		e.settler.wake()
	}
}

// discardValues throws out a value file that no base from died on points into.
func (e *Engine) discardValues(a *account, died uint64) {
	e.trash.add(discarded{name: a.file.Name(), bytes: a.file.Size(), born: a.born, died: died, close: func() {
		e.ledger.files.Remove(a.file)
		a.file.Close()
	}})
}
