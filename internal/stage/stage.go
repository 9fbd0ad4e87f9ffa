// Package stage takes in a value of any size before a transaction puts it, so that
// no other writer waits while it arrives.
//
// A staged value is a finished, synced value file that has nothing else in it. So
// committing it only logs a pointer, no merge has a reason to move it, and deleting
// it frees the whole file. The Area keeps these invariants:
//
//  1. A value holds its file until it is committed or discarded. A transaction that
//     puts it takes a hold of its own, so neither can pull the file from under the other.
//  2. No manifest names the file before a commit needs it, and the store does not
//     pass for closed while the file is there. So recovery sweeps it away.
package stage

import (
	"context"
	"io"
	"sync"

	"github.com/dreydb/drey/internal/blob"
	"github.com/dreydb/drey/internal/space"
	"github.com/dreydb/drey/internal/version"
)

// Config is what an area needs to know of the store, besides its files.
type Config struct {
	// SmallBytes is the size up to which a value is not worth a file, and waits in memory.
	SmallBytes int
	Commits    Commits
}

// Area is the staged values of one open store. It is safe for concurrent use.
type Area struct {
	set     *version.Set
	reserve *space.Reserve
	config  Config

	mu      sync.Mutex
	holding map[*Value]struct{} // the values that hold a file
}

// NewArea returns an area with no values. It does no I/O.
func NewArea(set *version.Set, reserve *space.Reserve, config Config) *Area {
	return &Area{set: set, reserve: reserve, config: config, holding: map[*Value]struct{}{}}
}

// Stage reads all of r. After a failure nothing of it is left.
func (a *Area) Stage(ctx context.Context, r io.Reader) (*Value, error) {
	from := source{from: r}
	head, err := from.read(ctx, make([]byte, a.config.SmallBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(head) <= a.config.SmallBytes:
		return &Value{area: a, content: Content{Small: append([]byte{}, head...)}}, nil
	}
	if err := a.prepare(int64(len(head))); err != nil {
		return nil, err
	}
	out, err := blob.Create(a.set.Dir)
	if err != nil {
		return nil, a.reserve.ReleaseIfFull(err)
	}
	// The file counts from now on, so that the reserve grows with it.
	v, filled := a.hold(out.File), false
	defer func() { // this also runs when the reader panics
		if !filled {
			out.Abandon()
			v.Discard()
		}
	}()
	v.content.Pointer, err = a.fill(ctx, out, head, &from)
	if err != nil {
		return nil, err
	}
	filled = true
	return v, nil
}

// prepare readies the store for a file that no manifest names.
func (a *Area) prepare(bytes int64) error {
	if err := a.set.Prepare(); err != nil { // or else its sweep would take the file
		return err
	}
	if err := a.reserve.Admit(0, bytes); err != nil {
		return err
	}
	if !a.set.Current().Closed {
		return nil
	}
	return a.reserve.ReleaseIfFull(a.set.Apply(version.Edit{}))
}

// fill writes head and then the rest of the source, and finishes the file.
func (a *Area) fill(ctx context.Context, out *blob.Writer, head []byte, rest *source) (blob.Pointer, error) {
	const bufferBytes = 256 << 10
	buf, pace := make([]byte, bufferBytes), newPacer(out, a.config.Commits)
	defer func() { _ = pace.await() }() // which has work only after a failure or a panic
	var refusal error                   // of the source or the reserve, and so no failure of the disk
	pointer, err := out.AppendStream(func(write func([]byte) error) error {
		for next := head; len(next) > 0; {
			pace.giveWay()
			if err := write(next); err != nil {
				return err
			}
			if err := pace.keepUp(); err != nil {
				return err
			}
			// A full buffer ends on a piece, so that the writer has nothing to carry over.
			next, refusal = rest.read(ctx, buf[:bufferBytes-rest.total%bufferBytes])
			if refusal == nil {
				refusal = a.reserve.Admit(0, int64(len(next)))
			}
			if refusal != nil {
				return refusal
			}
		}
		return pace.await()
	})
	if refusal != nil {
		return pointer, refusal
	}
	if err == nil {
		err = out.Finish()
	}
	return pointer, a.reserve.ReleaseIfFull(err)
}

// hold returns a value that holds a new file.
func (a *Area) hold(file *blob.File) *Value {
	v := &Value{area: a}
	a.set.Values.Hold(a.set.Values.Add(file), &v.holds)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.holding[v] = struct{}{}
	return v
}

// Close discards every value that has a file. No Stage may be under way, or follow.
func (a *Area) Close() {
	a.mu.Lock()
	held := len(a.holding) > 0
	for v := range a.holding {
		v.endLocked(errDiscarded)
	}
	a.mu.Unlock()
	if held {
		a.set.Collect()
	}
}
