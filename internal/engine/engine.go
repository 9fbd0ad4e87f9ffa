// Package engine runs a store: transactions, commits, recovery and background
// work, over one space of keys.
//
// A Put follows this path: Txn.Put adds it to the write set (writes.go);
// Txn.Commit appends that to the log and the memtable (commit.go); the journal
// syncs the log and publishes a new view (journal.go); a flush turns the
// memtable into a run (flush.go); and merges fold that into the base
// (settle.go). A Get pins a view (views.go) and asks its memtables and then
// its runs (txn.go).
//
// Locks are taken in this order: writer, merging, flushing or spilling, editing,
// and then the small ones inside the parts. Of those, the value stream's comes
// before the reserve's, and both before the ledger's. Readers take none of them.
package engine

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/memtable"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/vfs"
)

// Errors that callers tell apart.
var (
	ErrClosed   = errors.New("drey: store is closed")
	ErrTxDone   = errors.New("drey: transaction has ended")
	ErrReadOnly = errors.New("drey: read-only")
	ErrConflict = errors.New("drey: transaction conflicts with a later commit; run it again")
	ErrLagged   = errors.New("drey: watcher fell too far behind; read the range again and watch anew")
)

// Engine is an open store. It is safe for concurrent use.
type Engine struct {
	// These do not change after Open.
	config   Config
	id       seal.ID
	dir      *files.Dir
	manifest manifest.File

	// These parts guard themselves.
	views    views
	journal  journal
	ledger   ledger
	stream   valueStream
	history  history
	watchers watchers
	trash    trash
	reserve  reserve
	settler  settler
	counters counters

	// writer admits one write transaction, or one optimistic commit.
	writer sync.Mutex
	active generation    // guarded by writer
	debt   time.Duration // that writers have yet to sleep; guarded by writer
	// shuttingDown is set once no commit can follow, and all are visible.
	shuttingDown bool

	// flushing is held for the whole of a flush.
	flushing sync.Mutex
	frozen   *generation // guarded by flushing

	// editing is held while the manifest changes.
	editing  sync.Mutex
	recorded recorded // guarded by editing

	spilling   sync.Mutex // one transaction at a time has the memory to spill
	sweepOnce  sync.Once
	lastBucket atomic.Uint64 // 0 until a transaction asks

	// hollow is a span where a reader met many dead rows and no live one.
	hollow atomic.Pointer[row.Span]

	// broken is why the store has stopped writing for good, if it has.
	broken atomic.Pointer[error]
	halted chan struct{} // closed once broken is set

	closing   atomic.Bool
	life      context.Context // ends when Close begins
	endLife   context.CancelFunc
	admission sync.Mutex     // orders additions to work before closing
	work      sync.WaitGroup // all but transactions that Close waits for
	closeOnce sync.Once
}

// generation is a memtable, and what must last until it is flushed.
type generation struct {
	table        *memtable.Table // nil until the first commit
	expectedKeys int
	logs         []logFile
	holds        holds // the value files that it points into
	pointedBytes int64
	// last is set if no more commits are expected soon, so that its log file
	// is not worth keeping for reuse.
	last bool
}

// now reads the clock, in Unix milliseconds.
func (e *Engine) now() int64 { return e.clock().UnixMilli() }

func (e *Engine) clock() time.Time {
	if e.config.Now != nil {
		return e.config.Now()
	}
	return time.Now()
}

// check acts on a failed write: it spends the reserve if the disk is full, and
// stops all writing if the disk's state is unknown. It returns err.
func (e *Engine) check(err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, vfs.ErrNoSpace) {
		e.spendReserve()
	}
	if errors.Is(err, files.ErrUnsynced) {
		if e.broken.CompareAndSwap(nil, &err) {
			close(e.halted)
			e.log(slog.LevelError, "writing has stopped", slog.Any("error", err))
		}
	}
	return err
}

// stopped returns why the store has stopped writing, or nil.
func (e *Engine) stopped() error {
	if err := e.broken.Load(); err != nil {
		return *err
	}
	return nil
}

func (e *Engine) log(level slog.Level, message string, attrs ...slog.Attr) {
	if e.config.Logger != nil {
		e.config.Logger.LogAttrs(context.Background(), level, "drey: "+message, append(attrs, slog.String("store", e.dir.Path))...)
	}
}

// warnIfSlow logs a hint unless its result is called soon.
func (e *Engine) warnIfSlow(waiter string) (done func() bool) {
	if e.config.Logger == nil {
		return func() bool { return true }
	}
	return time.AfterFunc(e.config.SlowWait, func() {
		e.log(slog.LevelWarn, waiter+" is still waiting for an open transaction; inside a transaction's function use tx, not db",
			slog.Duration("waited", e.config.SlowWait))
	}).Stop
}

func (e *Engine) lockWriter() {
	if !e.writer.TryLock() {
		defer e.warnIfSlow("a write")()
		e.writer.Lock()
	}
}

// admit registers work that Close must wait for. The caller ends it with
// e.work.Done.
func (e *Engine) admit() error {
	e.admission.Lock()
	defer e.admission.Unlock()
	if e.closing.Load() {
		return ErrClosed
	}
	e.work.Add(1)
	return nil
}

// call runs a long operation that ends early if ctx does or the store closes.
func (e *Engine) call(ctx context.Context, operation func(context.Context) error) error {
	if err := e.admit(); err != nil {
		return err
	}
	defer e.work.Done()
	if err := ctx.Err(); err != nil {
		return err
	}
	inner, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(e.life, cancel)()
	err := guarded(func() error { return operation(inner) })
	if errors.Is(err, context.Canceled) && ctx.Err() == nil {
		return ErrClosed
	}
	return err
}
