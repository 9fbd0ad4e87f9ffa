package engine

import (
	"github.com/dreydb/drey/internal/snapshot"
	"github.com/dreydb/drey/internal/streamsize"
)

// Committed returns the rows that the transaction began with.
func (t *Txn) Committed() streamsize.State {
	v := t.view
	return streamsize.State{
		Active: v.active, Frozen: v.frozen, Tree: v.tables.Tree(), Now: t.now, Seed: t.engine.seed, WholeBytes: t.WholeBytes(),
	}
}

// Written returns just what the transaction has written. It is valid until its next write.
func (t *Txn) Written() snapshot.Snapshot {
	all := t.snapshot()
	return snapshot.Snapshot{Uncommitted: all.Uncommitted, Spilled: all.Spilled}
}
