package engine

import (
	"errors"
	"log/slog"

	"github.com/dreydb/drey/internal/vfs"
)

// recover replays the log of a store that was not closed, as a frozen memtable,
// and flushes that like any other. What it replayed is so rewritten and synced
// before anyone reads it.
func (f *flusher) recover() error {
	e := f.engine
	log, err := e.journal.Recover()
	if err != nil {
		return err
	}
	replayed, err := e.journal.Replay(log)
	if err != nil {
		return err
	}
	last := e.files.Current().Commits.Plus(log.Changes).Last
	f.frozen = &heldMemtable{rows: replayed, log: log, lastCommit: last, holds: e.files.Values.HoldAll()}
	e.views.change(func(v *view) { v.frozen, v.commit = replayed.Snapshot(), last })
	if e.config.ReadOnly {
		return nil
	}

	e.log.Info("drey: recovering after a crash", slog.Int("keys", replayed.Keys()))
	f.recovering.Store(true)
	if err := e.files.Prepare(); err != nil {
		return err
	}
	err = f.flushFrozen()
	if errors.Is(err, vfs.ErrNoSpace) && e.files.Dir.Stopped() == nil {
		// Reading needs no space. The flush is tried again later, and by any write.
		f.worker.Failed(err)
		f.noteUnflushed()
		return e.journal.SyncInPlace(log)
	}
	if err != nil {
		return err
	}
	if !e.files.FollowsOlder() { // whose rows may point past the new ends
		log.TrimValues()
	}
	e.files.Collect()
	return nil
}
