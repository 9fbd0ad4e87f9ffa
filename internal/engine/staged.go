package engine

import (
	"context"
	"io"

	"github.com/dreydb/drey/internal/blob"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/stage"
)

// Staged is a value that waits for a transaction to put it. The zero value is none.
type Staged struct {
	life  *lifetime
	value *stage.Value
}

// Stage reads a value from r. It takes no lock that a commit holds for long.
func (e *Engine) Stage(ctx context.Context, r io.Reader) (staged Staged, err error) {
	err = e.life.call(ctx, func(ctx context.Context) error {
		if e.config.ReadOnly {
			return e.errReadOnly()
		}
		value, err := e.staging.Stage(ctx, r)
		if err == nil {
			staged = Staged{&e.life, value}
		}
		return err
	})
	return staged, err
}

// Discard gives up the value, unless it was committed. Once Close has begun, that does it.
func (s Staged) Discard() {
	if s.value != nil && s.life.enter() == nil {
		defer s.life.work.Done()
		s.value.Discard()
	}
}

// PutStaged is Put for a staged value. A value that cannot be put is refused, and that
// does not stick.
func (t *Txn) PutStaged(key []byte, s Staged, expiry int64) error {
	w := t.writeSet()
	content, err := t.engine.staging.Take(s.value, &w.holds)
	if err != nil {
		return err
	}
	w.staged = append(w.staged, s.value)
	if content.Small != nil {
		return t.Put(key, content.Small, expiry)
	}
	return t.putPointer(key, content.Pointer, expiry)
}

// putPointer points key at a value that fills a file, which the write set holds.
func (t *Txn) putPointer(key []byte, p blob.Pointer, expiry int64) error {
	if expiry <= t.now {
		return t.Delete(key)
	}
	// That is enough to bring on a flush. Any more would only be charged to the writers
	// that follow, as if merges had to copy it.
	t.writes.pointedBytes += min(p.Stored, t.engine.config.PointedBytes)
	return t.write(row.Pointer, key, p.Append(nil), expiry)
}

// WholeBytes returns the size of the largest value that Put takes and Get gives.
func (t *Txn) WholeBytes() int64 { return blob.WholeBytes(t.engine.files.Dir) }
