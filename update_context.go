package drey

import (
	"context"

	"github.com/dreydb/drey/internal/engine"
)

// UpdateContext is [DB.Update] for a caller who may give up. It returns ctx's error,
// with nothing written, if ctx ends while it waits for its turn or before its commit
// begins. It interrupts neither fn nor a commit, so that error is never in doubt.
func (db *DB) UpdateContext(ctx context.Context, fn func(Tx) error) error {
	txn, err := db.engine.BeginWriteUntil(ctx)
	if err != nil {
		return err
	}
	return engine.Run(txn, func(tx Tx) error {
		if err := fn(tx); err != nil {
			return err
		}
		return ctx.Err()
	}, Tx{txn, txn.Generation()})
}
