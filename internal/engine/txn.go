package engine

import (
	"errors"
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/row"
)

// Mode is a kind of transaction.
type Mode uint8

// The kinds of transaction.
const (
	Read Mode = iota
	Write
	Optimistic
)

// Txn is a transaction, and the slot that pins its view. It is reused, so its
// user remembers Generation and asks Is before every call.
type Txn struct {
	// Other goroutines read these.
	pinned     atomic.Pointer[view] // nil while the slot is free
	generation atomic.Uint64        // grows when a transaction ends
	background atomic.Bool          // the engine's own, not a user's
	heldBytes  atomic.Int64         // by the write set, roughly

	engine *Engine
	txnState

	// These outlast a transaction, so that the next allocates nothing.
	key    []byte
	cursor *Cursor
	child  foundChild
	wasted time.Duration // on extra runs and dead rows, and not yet reported

	_ [64]byte // keeps the next slot off the last cache line
}

type txnState struct {
	view     *view
	mode     Mode
	managed  bool // Run will end it
	unsynced bool
	// DeletedBuckets is for the caller: whether a bucket's handle may be stale.
	DeletedBuckets bool
	err            error     // the first failure
	started        time.Time // if a row may expire
	now            int64     // the same, in Unix milliseconds
	// edits grows with each write or failure, so cursors know to look again.
	edits  uint64
	writes *writeSet // nil until the first write
	reads  *spanSet  // of an optimistic transaction
}

// Begin starts a transaction.
func (e *Engine) Begin(mode Mode) (*Txn, error) {
	if mode != Read {
		return e.beginWriting(mode)
	}
	// Asked before, so that refused callers keep no slot busy, and again after,
	// so that Close has either been seen or sees the slot.
	if e.closing.Load() {
		return nil, ErrClosed
	}
	t := e.pin(&e.views.visible)
	if e.closing.Load() {
		t.release()
		return nil, ErrClosed
	}
	// The clock comes after the view, so no merge in it has seen a later time.
	if t.view.expiring() {
		t.readClock()
	}
	return t, nil
}

func (t *Txn) readClock() {
	read := false
	defer func() {
		if !read { // the user's clock has panicked
			t.release()
		}
	}()
	t.now, read = t.engine.now(), true
}

// hold pins the latest view for the engine's own use, until release.
func (e *Engine) hold() *Txn {
	t := e.pin(&e.views.latest)
	t.background.Store(true)
	return t
}

// release frees the slot.
func (t *Txn) release() {
	t.txnState = txnState{}
	if t.background.Load() {
		t.background.Store(false)
	}
	t.generation.Add(1)
	t.pinned.Store(nil)
}

// Generation identifies the transaction among the users of its slot.
func (t *Txn) Generation() uint64 { return t.generation.Load() }

// Is reports whether the transaction of that generation is still open. It is
// the only method that may be called if not.
func (t *Txn) Is(generation uint64) bool { return t != nil && t.generation.Load() == generation }

// Err returns the failure that has stuck to the transaction, if any.
func (t *Txn) Err() error { return t.err }

// Fail makes err, if there is one, stick to the transaction, and returns it.
func (t *Txn) Fail(err error) error {
	if t.err == nil && err != nil {
		t.err = err
		t.edits += 2
	}
	return err
}

// Started returns the clock at the start of a transaction that may write.
func (t *Txn) Started() time.Time { return t.started }

// Run calls fn(handle) and then ends the transaction: with a commit if all went well.
// A fault in fn, which may be touching lent bytes, becomes an error.
func Run[Handle any](t *Txn, fn func(Handle) error, handle Handle) (err error) {
	generation := t.Generation()
	t.managed = true
	defer func(previous bool) {
		debug.SetPanicOnFault(previous)
		if t.Is(generation) {
			err = combine(err, t.Rollback())
		}
		if recovered := recover(); recovered != nil {
			err = faultError(recovered)
		}
	}(debug.SetPanicOnFault(true))

	switch err = fn(handle); {
	case !t.Is(generation):
		return combine(err, ErrTxDone)
	case err != nil:
		return combine(err, t.err)
	case t.mode == Read:
		err = t.err
		t.release()
		return err
	}
	t.managed = false
	return t.Commit()
}

// combine returns err unchanged unless other adds something.
func combine(err, other error) error {
	switch {
	case err == nil:
		return other
	case other == nil || errors.Is(err, other):
		return err
	}
	return fmt.Errorf("%w; also: %w", err, other)
}

// Key returns the row key for a user's key, valid until the next call that
// makes one, or a cursor's next move.
func (t *Txn) Key(bucket catalog.Bucket, key []byte) []byte {
	t.key = append(bucket.Append(t.key[:0]), key...)
	return t.key
}

// Keys is Key for a range, where an empty side is open.
func (t *Txn) Keys(bucket catalog.Bucket, start, end []byte) (span row.Span) {
	span, t.key = bucket.Keys(t.key, start, end)
	return span
}

// Get returns key's value, which is nil only if there is none.
func (t *Txn) Get(key []byte) (value []byte, err error) {
	defer t.unguard(debug.SetPanicOnFault(true), &err)
	var found row.Row
	if ok, err := t.find(key, &found); !ok {
		return nil, err
	}
	if found.Kind == row.Inline {
		return found.Payload, nil
	}
	return t.value(&found)
}

// Expiry returns when key lapses, or row.Never, without reading its value.
func (t *Txn) Expiry(key []byte) (expiry int64, ok bool, err error) {
	defer t.unguard(debug.SetPanicOnFault(true), &err)
	var found row.Row
	if ok, err := t.find(key, &found); !ok {
		return 0, false, err
	}
	return found.Expiry(), true, nil
}

// find points found at key's row, if the key has a value.
func (t *Txn) find(key []byte, found *row.Row) (bool, error) {
	if t.err != nil {
		return false, t.err
	}
	hash := row.Hash(t.engine.dir.Seed, key)
	if t.writes != nil {
		if ok, err := t.writes.get(key, hash, found); ok || err != nil {
			return err == nil && found.Live(t.now), t.Fail(err)
		}
	}
	if t.reads != nil {
		t.reads.add(row.Point(key))
	}
	v := t.view
	if !v.active.Empty() && v.active.Get(key, hash, found) || !v.frozen.Empty() && v.frozen.Get(key, hash, found) {
		return found.Live(t.now), nil
	}
	ok, probes, err := v.tables.For(key).Get(key, hash, found)
	if err != nil {
		return false, t.Fail(err)
	}
	if probes > 1 {
		t.waste(time.Duration(probes-1)*probeCost, key)
	}
	return ok && found.Live(t.now), nil
}

// value returns the value of a live row.
func (t *Txn) value(r *row.Row) ([]byte, error) {
	if !r.Kind.IsPointer() {
		return r.Body(), nil
	}
	file, pointer, err := t.engine.ledger.files.Resolve(r.Body())
	if err != nil {
		return nil, t.Fail(err)
	}
	value, err := file.Read(pointer)
	if err != nil {
		return nil, t.Fail(err)
	}
	return value, nil
}

// What reads waste, roughly, when the tree is not settled.
const (
	probeCost = 60 * time.Nanosecond // to look in one more table
	seekCost  = time.Microsecond     // to seek in one more run
	rowCost   = 30 * time.Nanosecond // to merge a row, or to pass a dead one
)

// waste counts wasted time, and now and then tells the settler where it went.
func (t *Txn) waste(cost time.Duration, key []byte) {
	const sample = 2 * time.Millisecond
	if t.wasted += cost; t.wasted >= sample {
		t.engine.settler.report(key, t.wasted)
		t.wasted = 0
	}
}
