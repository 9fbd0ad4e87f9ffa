package engine

import (
	"errors"
	"log/slog"

	"github.com/dreydb/drey/internal/blob"
	"github.com/dreydb/drey/internal/memtable"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/vfs"
	"github.com/dreydb/drey/internal/wal"
)

// recover replays the log of a store that was not closed, as a frozen memtable,
// and flushes that like any other. What it replayed is so rewritten and synced
// before anyone reads it, and the old segments are never appended to: an intact
// record beyond a torn one would come back to life.
func (e *Engine) recover() error {
	replayed := &generation{table: memtable.New(e.dir.Seed, 0), last: true}
	for _, segment := range e.recorded.logs {
		replayed.logs = append(replayed.logs, logFile{Segment: segment})
	}
	var unfinished []*blob.File
	for _, a := range e.ledger.accounts {
		e.ledger.hold(a, &replayed.holds)
		// No crash loses a listed file, so that must not pass for a torn commit.
		if !a.file.Finished() {
			unfinished = append(unfinished, a.file)
			if err := a.file.CheckSize(); err != nil {
				return err
			}
		}
	}
	err := wal.Replay(e.dir, e.recorded.logs, func(rows []byte) error {
		if err := e.verifyReplayed(rows); err != nil {
			return err
		}
		replayed.table.Apply(rows)
		return nil
	})
	if err != nil {
		return err
	}
	e.frozen = replayed
	e.show(&base{tables: e.views.latest.Load().tables, frozen: replayed.table.Snapshot()})
	if e.config.ReadOnly {
		return nil
	}
	e.log(slog.LevelInfo, "recovering after a crash", slog.Int("keys", replayed.table.Keys()))
	e.settler.recovering.Store(true)
	e.sweepOnce.Do(e.sweep)
	if err = e.flushFrozen(); errors.Is(err, vfs.ErrNoSpace) {
		// Reading needs no space. The flush is tried again later, and by any write.
		e.settler.note(e, "flush", err)
		e.settler.noteUnflushed()
		return e.syncInPlace(unfinished)
	}
	if err != nil {
		return err
	}
	for _, file := range unfinished {
		_ = file.Trim() // or else the tail goes when the file does
	}
	e.emptyTrash()
	return nil
}

// syncInPlace makes what recovery read durable where it lies, which takes no space.
func (e *Engine) syncInPlace(unfinished []*blob.File) error {
	var names []string
	for _, file := range unfinished {
		names = append(names, file.Name())
	}
	for _, segment := range e.recorded.logs {
		names = append(names, segment.Name())
	}
	for _, name := range names {
		file, err := e.dir.Folder.OpenWritable(name)
		if err != nil {
			return err
		}
		if err := errors.Join(file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	return e.dir.Sync()
}

// verifyReplayed checks a record's rows, and those of its large values that
// are not known to be durable.
func (e *Engine) verifyReplayed(rows []byte) (err error) {
	wellFormed := eachRow(rows, func(r *row.Row) bool {
		if r.Kind.IsPointer() {
			file, pointer, resolveErr := e.ledger.files.Resolve(r.Body())
			if err = resolveErr; err == nil && pointer.End() > file.Size() {
				err = file.Verify(pointer)
			}
		}
		return err == nil
	})
	if !wellFormed {
		return seal.Corruptf(e.dir.Path, "a commit in the log is malformed")
	}
	return err
}
