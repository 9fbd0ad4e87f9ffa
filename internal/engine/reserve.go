package engine

import (
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/memtable"
	"github.com/dreydb/drey/internal/tree"
	"github.com/dreydb/drey/internal/vfs"
)

// reserve is disk space held back for getting out of a full disk. Freeing space
// takes some first: to log the deletes, to flush them, and to write a merge's
// output before its input goes.
//
// On a disk with room to spare it is only a figure. On a tight one it is a file,
// so that no other program can take it. When the disk has no room for it, only
// commits that delete are let in. The file is spent, which is to remove it, only
// for one of those or after a failed write: until then it is safer held.
type reserve struct {
	short atomic.Bool // of room, so only deletes are accepted
	// reviewAt is the value of BytesWritten at which to look at the disk again.
	reviewAt atomic.Int64
	// fileBytes is the size for new files on a tight disk, and 0 on any other.
	fileBytes atomic.Int64
	held      atomic.Int64 // the size of file

	mu   sync.Mutex
	file *files.Writer // or nil
}

const (
	tightDiskBytes       = 1 << 30
	minReserveBytes      = 256 << 10
	maxMergeReserveBytes = 128 << 20
)

// trees returns how to write tables and value files now. A file is freed only
// when all of it has been rewritten, so on a tight disk they are kept small.
func (e *Engine) trees() *tree.Config {
	c := &tree.Config{Dir: e.dir, Values: &e.ledger.files, Sizes: e.config.Sizes}
	if limit := e.reserve.fileBytes.Load(); limit > 0 {
		c.Table.TableBytes, c.StepBytes = min(c.Table.TableBytes, limit), min(c.StepBytes, limit)
		c.ValueFileBytes = min(c.ValueFileBytes, 2*limit)
	}
	return c
}

// frees reports whether the write set deletes, and adds little besides.
func (w *writeSet) frees() bool {
	const bookkeepingBytes = 4 << 10
	return w.deletes > 0 && w.putBytes <= bookkeepingBytes+64*w.deletes
}

// insist runs a step of the transaction. If that deletes and meets a full disk,
// it spends the reserve, and runs again before the settler can take the space.
func (t *Txn) insist(step func() error) error {
	e, err := t.engine, step()
	if err == nil || !errors.Is(err, vfs.ErrNoSpace) || !t.writes.frees() || e.stopped() != nil {
		return err
	}
	e.settler.merging.Lock()
	defer e.settler.wake()
	defer e.settler.merging.Unlock()
	e.spendReserve() // which the settler may just have made anew
	e.emptyTrash()
	return step()
}

// admitWrites decides whether the disk has room for a write set's commit, and
// for directBytes that it is about to write to a value file or a table. Those are
// asked for first, since a write that finds the disk full releases the reserve.
func (e *Engine) admitWrites(w *writeSet, directBytes int64) error {
	r := &e.reserve
	if !r.short.Load() && e.dir.BytesWritten.Load()+w.weight+directBytes < r.reviewAt.Load() {
		return nil
	}
	err := e.reviewReserve(w.weight, directBytes)
	if err != nil && w.frees() {
		e.spendReserve()
		return nil
	}
	return err
}

// reviewReserve fits the reserve to the store, with room besides for a commit,
// which is yet to be flushed, and for bytes that go straight to their files.
func (e *Engine) reviewReserve(commitBytes, directBytes int64) error {
	r := &e.reserve
	r.mu.Lock()
	defer r.mu.Unlock()
	free := e.freeBytes() + r.held.Load()
	if free-directBytes >= tightDiskBytes {
		r.drop()
		r.short.Store(false)
		r.fileBytes.Store(0)
		r.reviewAt.Store(e.dir.BytesWritten.Load() + min(free/16, e.config.MemtableBytes))
		return nil
	}
	want, stored := e.reserveBytes(commitBytes)
	r.fileBytes.Store(max((stored+free)/64, minReserveBytes))
	if free < want+want/16+commitBytes+directBytes+minReserveBytes/2 {
		e.refuseWrites()
		return fmt.Errorf("%w: %s has %d bytes free, and the store keeps %d for deleting; delete keys or make room",
			vfs.ErrNoSpace, e.dir.Path, free, want)
	}
	if err := r.grow(e.dir, want); errors.Is(err, vfs.ErrNoSpace) {
		r.drop() // it has taken the last byte, and would again after each failed flush
		e.refuseWrites()
		return err
	}
	r.short.Store(false) // after any other failure the reserve is only a figure
	r.reviewAt.Store(e.dir.BytesWritten.Load() + want/16)
	return nil
}

func (e *Engine) freeBytes() int64 {
	free, err := e.dir.Folder.FreeBytes()
	if err != nil {
		return vfs.Unlimited // then the writes themselves will tell
	}
	return free
}

// reserveBytes returns the space to flush all that is in memory, and then to
// rewrite at least any one file, with the size of the store.
func (e *Engine) reserveBytes(commitBytes int64) (want, stored int64) {
	v := e.views.latest.Load()
	unflushed := commitBytes
	for _, rows := range []*memtable.Table{v.active.Table(), v.frozen.Table()} {
		if rows != nil {
			unflushed += rows.Bytes()
		}
	}
	survey := e.survey(v.tree())
	stored = survey.Bytes() + unflushed
	merge := min(stored/4, maxMergeReserveBytes)
	for s := range v.tree().Slices() {
		merge = max(merge, s.Table.FileBytes)
	}
	for _, use := range survey.Values {
		merge = max(merge, min(use.Live, e.config.ValueFileBytes))
	}
	return minReserveBytes + 2*e.counters.manifestBytes.Load() + unflushed + merge, stored
}

// grow fills the file with noise, which no file system can store in less.
func (r *reserve) grow(dir *files.Dir, bytes int64) (err error) {
	if r.held.Load() > 2*bytes {
		r.drop()
	}
	if r.file == nil {
		if r.file, err = dir.Create(files.Reserve); err != nil {
			return err
		}
	}
	if r.file.Size() >= bytes {
		return nil
	}
	piece, noise := make([]byte, min(bytes-r.file.Size(), 64<<10)), rand.NewChaCha8([32]byte{byte(rand.Uint32())})
	for err == nil && r.file.Size() < bytes {
		_, _ = noise.Read(piece) // never fails
		err = r.file.Write(piece)
	}
	r.held.Store(r.file.Size())
	return err
}

func (r *reserve) drop() {
	if r.file != nil {
		r.file.Discard()
		r.file = nil
		r.held.Store(0)
	}
}

// spendReserve gives the reserve's space back, for deletes and merges to use.
func (e *Engine) spendReserve() {
	e.reserve.mu.Lock()
	defer e.reserve.mu.Unlock()
	e.reserve.drop()
	e.refuseWrites()
}

func (e *Engine) refuseWrites() {
	if !e.reserve.short.Swap(true) {
		e.log(slog.LevelWarn, "no space is left on the disk, so only deletes are accepted")
		e.settler.wake()
	}
}
