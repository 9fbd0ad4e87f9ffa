package bolt

import (
	"context"
	"io"
	"sync"
	"testing"
)

// Syncs counts the syncs of the log.
func (db *DB) Syncs() int64 { return db.store.Stats().Syncs }

// LastQueued returns the newest call of Batch that waits for its turn, or nil.
func (db *DB) LastQueued() *call {
	q := &db.batches
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.forming == nil {
		return nil
	}
	return q.forming.calls[len(q.forming.calls)-1]
}

// WhenFilled has change called once, when the next conversion has read its file.
func WhenFilled(t *testing.T, change func()) {
	testHookFilled = sync.OnceFunc(change)
	t.Cleanup(func() { testHookFilled = func() {} })
}

// AtEachStep has look called before each step that changes or syncs a folder. If it
// returns an error, the step fails with that. Nil ends this.
func AtEachStep(look func() error) {
	testHookStep = look
	if look == nil {
		testHookStep = func() error { return nil }
	}
}

// Settle merges all of the store.
func (db *DB) Settle() error { return db.store.Compact(context.Background()) }

// LogAsDrey gives a warning the way that the store does.
func (db *DB) LogAsDrey(message string) { db.warnings.logger().Warn(message) }

// UnpaddedSize returns the size of the store's own stream.
func (tx *Tx) UnpaddedSize() int64 {
	size, _ := tx.inner.WriteTo(io.Discard) // a failure sticks
	return size
}
