package engine

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dreydb/drey/internal/background"
	"github.com/dreydb/drey/internal/blob"
	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/fault"
	"github.com/dreydb/drey/internal/journal"
	"github.com/dreydb/drey/internal/memtable"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/snapshot"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/tree"
	"github.com/dreydb/drey/internal/version"
	"github.com/dreydb/drey/internal/vfs"
)

// flusher owns the two memtables. The active one takes commits until it is full or
// old. It is then frozen, and a flush turns it into the newest run. There is never
// a third: freezing first finishes the flush before.
type flusher struct {
	engine *Engine
	worker *background.Worker

	// unflushed is when the oldest thing was written that is not being flushed.
	unflushed background.Moment
	// due is set when the active memtable is to be frozen at the first chance.
	due atomic.Bool
	// recovering is set while the frozen memtable is one that a crash left.
	recovering atomic.Bool
	// altered is set for good once a flush has found an altered row: one that a
	// program has written to through the bytes that it was lent.
	// A prune that was made meanwhile may hide a live key, so no more are made, and
	// a memtable that may have one is flushed from the log, which leaves them out.
	altered atomic.Bool
	// carries counts the commits that the manifest has carried.
	flushes, carries atomic.Int64

	// The writer lock guards these.
	active heldMemtable
	// mayCarry is set from the Open of a closed store until its first commit or freeze.
	mayCarry bool

	// mu guards frozen, and is held for the whole of a flush.
	mu     sync.Mutex
	frozen *heldMemtable
}

// heldMemtable is a memtable, and what must last until it is flushed.
type heldMemtable struct {
	// rows is nil until the first commit, unless the manifest carries some.
	rows         *memtable.Table
	expectedKeys int
	// holds is the value files that it points into, and pointedBytes how much.
	holds        version.Holds
	pointedBytes int64
	earlySyncs   int64 // that syncAhead has started

	// These are set when it is frozen.
	log *journal.Rotated
	// lastCommit is the version of its newest commit.
	lastCommit uint64
	// expectMore says that more commits are likely to follow soon.
	expectMore bool
}

func newFlusher(e *Engine) *flusher {
	return &flusher{engine: e, worker: background.NewWorker("flush", e.log)}
}

// makeRoom readies the memtable and the log for a commit of the given weight. It
// needs the writer lock.
func (f *flusher) makeRoom(weight int64) error {
	j := f.engine.journal
	switch {
	case !j.IsOpen() && f.recovering.Load():
		// A new segment may not follow one that a crash has torn.
		if err := f.flushFrozen(); err != nil {
			return err
		}
	case !j.IsOpen(): // the active memtable has at most the carried rows, and needs only a log
	case f.fits(weight):
		f.syncAhead(weight)
		return nil
	default:
		if err := f.freeze(true); err != nil {
			return err
		}
		f.worker.Wake()
	}
	if err := j.Open(); err != nil {
		return err
	}
	f.due.Store(false)
	f.unflushed.Set() // all that is older is being flushed
	f.worker.Wake()
	return nil
}

func (f *flusher) fits(weight int64) bool {
	g, config := &f.active, &f.engine.config
	full := g.rows != nil && (g.rows.Bytes()+weight > config.MemtableBytes || g.pointedBytes >= config.PointedBytes)
	return !full && !f.due.Load() && f.engine.journal.Fits(weight, config.MemtableBytes)
}

// syncAhead starts a sync of the log as a commit takes the memtable past five eighths
// of its size, and again at seven. Freezing must wait for the log, and would otherwise
// stall commits that skip their sync while all of it goes to the disk.
func (f *flusher) syncAhead(weight int64) {
	g, eighth := &f.active, f.engine.config.MemtableBytes/8
	if g.rows != nil && g.earlySyncs < 2 && g.rows.Bytes()+weight > (5+2*g.earlySyncs)*eighth {
		g.earlySyncs++
		f.engine.journal.StartSync()
	}
}

// apply adds a commit to the active memtable, and returns that as it then is. It
// needs the writer lock.
func (f *flusher) apply(w *writeSet) memtable.Snapshot {
	g := &f.active
	if g.rows == nil {
		g.rows = memtable.New(f.engine.seed, g.expectedKeys)
	}
	g.rows.Apply(w.batch)
	g.pointedBytes += w.pointedBytes
	w.holds = g.holds.Take(w.holds)
	return g.rows.Snapshot()
}

// noteUnflushed records that there is something for a flush to finish.
func (f *flusher) noteUnflushed() {
	if f.unflushed.SetIfUnset() {
		f.worker.Wake()
	}
}

// hurry asks for a flush as soon as can be.
func (f *flusher) hurry() {
	f.due.Store(true)
	f.worker.Wake()
}

// freeze sets the active memtable aside to be flushed. It needs the writer lock.
func (f *flusher) freeze(expectMore bool) error {
	e := f.engine
	f.mu.Lock()
	defer f.mu.Unlock()
	f.mayCarry = false
	if err := f.flushLocked(); err != nil || !e.journal.IsOpen() && f.active.rows == nil {
		return err
	}
	// A commit must be visible before it is frozen, which takes a sync. Close skips
	// that if all are visible already, since it flushes at once. If the sync meets a
	// transient error, the flush makes the commits durable in its place.
	if !e.life.closing.Load() || e.views.visible.Load().seq < e.views.Last() {
		if err := e.journal.WaitDurable(e.views.Last()); err != nil && e.files.Dir.Stopped() != nil {
			return err
		}
	}
	frozen := f.active
	frozen.log, frozen.lastCommit, frozen.expectMore = e.journal.Rotate(), e.views.latest.Load().commit, expectMore
	f.frozen, f.active = &frozen, heldMemtable{}
	if expectMore && frozen.rows != nil {
		f.active.expectedKeys = frozen.rows.Keys()
	}
	e.views.freeze()
	return nil
}

// flushAll puts every commit so far in a table. It needs the writer lock.
func (f *flusher) flushAll() error {
	if err := f.freeze(true); err != nil {
		return err
	}
	return f.flushFrozen()
}

// resume gets over a transient failure of the log, if there has been one, by
// flushing all that the log may have lost. It needs the writer lock.
func (f *flusher) resume() error {
	e := f.engine
	if e.journal.Err() == nil {
		return nil
	}
	if err := f.flushAll(); err != nil {
		return err
	}
	e.journal.Resume()
	return e.journal.WaitDurable(e.views.Last())
}

// drain flushes all that is in memory, and gives up the log and the value log, which
// leaves the store as Open would find it. It needs the writer lock, and calls
// unlock, before the long part, once it no longer does.
func (f *flusher) drain(unlock func()) (err error) {
	e := f.engine
	err = f.resume()
	if err == nil {
		err = f.freeze(false)
	}
	if err == nil {
		f.unflushed.Unset()
		f.due.Store(false)
	}
	unlock()
	if err != nil {
		return err
	}
	// The flush goes on after a failure here, and then copies the values in doubt.
	valuesErr := e.reserve.ReleaseIfFull(e.journal.Values.Finish())
	err = f.flushFrozen()
	if err == nil {
		err = e.journal.DropSpare()
	}
	if err == nil && e.files.Stale() {
		err = e.files.Apply(version.Edit{})
	}
	if err != nil {
		f.unflushed.SetIfUnset()
	}
	e.merges.Worker.Wake() // the store may now count as idle
	return fault.Combine(e.reserve.ReleaseIfFull(err), valuesErr)
}

// step is the background.Task of flushing.
func (f *flusher) step(context.Context) (worked bool, wait time.Duration, err error) {
	const poll = 10 * time.Millisecond // giving up the writer lock wakes nobody
	e := f.engine
	if err := f.flushFrozen(); err != nil {
		return false, 0, err
	}
	if v := e.files.Current(); len(v.Carried) > 0 && len(v.Logs) == 0 && !e.files.Prepared() {
		return false, background.Forever, nil // the worker is woken once the folder may be written to
	}
	age := e.config.FlushAge
	if e.reserve.Full() {
		age = min(age, 10*poll) // deletes free nothing until they are flushed
	}
	untilDue := f.unflushed.Until(age)
	if untilDue > 0 && !f.due.Load() && e.journal.Err() == nil {
		return false, untilDue, nil
	}
	if !e.writer.TryLock() {
		f.due.Store(true) // so the next commit freezes the memtable, if writers never pause
		// Some programs keep a write transaction open while they are idle, so the polls thin out.
		return false, min(max(poll, -untilDue/4), time.Second), nil
	}
	if err := f.drain(e.writer.Unlock); err != nil {
		return false, 0, err
	}
	f.worker.Succeeded()
	return true, 0, nil
}

// awaitFlush returns once any flush that is under way has ended.
func (f *flusher) awaitFlush() {
	f.mu.Lock()
	defer f.mu.Unlock()
}

func (f *flusher) flushFrozen() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.flushLocked()
}

// flushLocked turns the frozen memtable, if there is one, into the newest run.
// After a failure it stays frozen, for whoever next needs room to try again.
func (f *flusher) flushLocked() error {
	e := f.engine
	if err := e.files.Dir.Stopped(); err != nil || f.frozen == nil {
		return err
	}
	flush := func() error { return e.reserve.ReleaseIfFull(fault.Guard(f.writeAndInstall)) }
	reserved := e.reserve.Held() > 0
	err := flush()
	if reserved && errors.Is(err, vfs.ErrNoSpace) {
		err = flush() // that failure has released the reserve
	}
	if err != nil {
		return err
	}
	f.frozen = nil
	f.recovering.Store(false)
	f.flushes.Add(1)
	f.worker.Succeeded()
	return nil
}

func (f *flusher) writeAndInstall() error {
	e, g := f.engine, f.frozen
	out, err := f.writeRun(g.rows)
	if errors.Is(err, memtable.ErrAltered) {
		e.log.Error("drey: flushing from the log in place of memory", slog.Any("error", err))
		f.altered.Store(true)
		f.distrustPrunes()
		out, err = f.writeRunFromLog(g.log)
	}
	if failure := e.journal.Err(); failure != nil && errors.Is(err, seal.ErrCorrupt) {
		// The failed sync has lost values, and no copy of them is left to flush.
		return e.files.Dir.Stop(failure)
	}
	if err != nil {
		return err
	}
	// One edit adds the run and drops the log, so the journal applies it.
	edit := version.Edit{Cause: version.Flush, NewRuns: []*tree.Run{&out.Run}, NewValues: out.Values, Released: g.holds, LastCommit: g.lastCommit}
	if err := e.journal.Retire(g.log, edit, g.expectMore); err != nil {
		return err
	}
	e.log.Debug("drey: flushed", slog.Int("tables", len(out.Run.Slices)))
	return nil
}

// distrustPrunes has the active memtable flushed from the log, if altered is set.
// A flush may set it while a commit adds a prune, so both call this afterwards, and
// whichever is later sees what the other did.
func (f *flusher) distrustPrunes() {
	if active := f.engine.views.latest.Load().active; f.altered.Load() && active.Deletes() != nil {
		active.Table().MarkAltered()
		f.hurry()
	}
}

// writeRunFromLog is for a memtable whose rows the user has altered.
func (f *flusher) writeRunFromLog(log *journal.Rotated) (*tree.Output, error) {
	replayed, err := f.engine.journal.Replay(log)
	if err != nil {
		return nil, err
	}
	return f.writeRun(replayed)
}

// writeRun writes a memtable, which is nil if it took no commit, as a run for the
// top of the tree.
func (f *flusher) writeRun(rows *memtable.Table) (*tree.Output, error) {
	e := f.engine
	if rows == nil {
		return new(tree.Output), nil
	}
	held := e.views.pinInternal(&e.views.latest)
	defer held.release()
	source := snapshot.Snapshot{Frozen: rows.Snapshot()}
	rewrite := tree.Rewrite{Rows: new(tree.Merged), Older: held.view.tables.Tree().Runs, CutAt: e.config.cutAt(rows), Helpers: e.config.Cores - 1}
	if source.Frozen.Expiring {
		rewrite.Now = e.lapsedBy()
	}
	// After a crash or a failed sync, the page cache may show values that are not on disk.
	rewrite.Moves = func(from *blob.File, p blob.Pointer) bool { return p.End() > from.Size() }
	source.Rows(rewrite.Rows, row.All, table.Strict)
	return e.reserve.TreeConfig().Write(context.Background(), rewrite)
}

// cutAt keeps the catalog out of a sizeable table. A sequence that changes with
// every commit would else make each table of a sorted load overlap the rest.
func (c *Config) cutAt(rows *memtable.Table) []byte {
	if rows.Bytes() < c.MemtableBytes/4 {
		return nil
	}
	return catalog.Span.End
}
