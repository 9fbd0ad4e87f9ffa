package bolt

import (
	"errors"
	"slices"
	"sync"
)

// Batch is [DB.Update], in a transaction that it may share with other calls of
// Batch. There is no delay: those that arrive while one batch commits form the next.
//
// If fn fails or panics, the others run again without it, and it runs again
// alone, which gives its result. So fn may run several times, and on another
// goroutine, and must have no effect outside the transaction.
func (db *DB) Batch(fn func(*Tx) error) error {
	own := &call{fn: fn, done: make(chan struct{})}
	q := &db.batches
	q.mu.Lock()
	if q.forming == nil || len(q.forming.calls) >= db.MaxBatchSize {
		q.forming = new(batch)
		go db.run(q.forming)
	}
	q.forming.calls = append(q.forming.calls, own)
	q.mu.Unlock()

	if <-own.done; own.settled {
		return own.err
	}
	return db.Update(fn)
}

type batcher struct {
	turn sync.Mutex // held by the batch that is running

	mu      sync.Mutex
	forming *batch // takes more calls, unless it is nil or full
}

type batch struct{ calls []*call }

type call struct {
	fn      func(*Tx) error
	done    chan struct{} // is closed once the rest is set
	settled bool          // if not, the caller must run fn alone
	err     error
}

var errCallFailed = errors.New("bolt: a function of the batch has failed")

// run waits for the batch's turn, and commits those of its calls that succeed.
func (db *DB) run(b *batch) {
	q := &db.batches
	q.turn.Lock()
	endTurn := sync.OnceFunc(q.turn.Unlock)
	q.mu.Lock()
	if q.forming == b {
		q.forming = nil
	}
	q.mu.Unlock()

	defer func() { // also if a function ends the goroutine
		endTurn()
		for _, c := range b.calls {
			close(c.done)
		}
	}()
	for len(b.calls) > 0 {
		failed := -1
		err := db.Update(func(tx *Tx) error {
			// This goes first, since the calls' own handlers may do anything, even Batch.
			tx.OnCommit(func() {
				b.settle(nil)
				endTurn()
			})
			if failed = slices.IndexFunc(b.calls, func(c *call) bool { return !c.succeeds(tx) }); failed >= 0 {
				return errCallFailed
			}
			return nil
		})
		if failed < 0 {
			b.settle(err)
			return
		}
		close(b.calls[failed].done)
		b.calls = slices.Delete(b.calls, failed, failed+1)
	}
}

func (b *batch) settle(err error) {
	for _, c := range b.calls {
		c.settled, c.err = true, err
	}
}

func (c *call) succeeds(tx *Tx) (ok bool) {
	defer func() { _ = recover() }() // the caller gets the panic, when fn runs alone
	return c.fn(tx) == nil && tx.inner.Err() == nil
}
