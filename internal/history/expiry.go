package history

import (
	"bytes"
	"context"
	"math"

	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/snapshot"
	"github.com/dreydb/drey/internal/table"
)

// A key lapses with no commit, so a feed would not hear of it. While the store has a
// period, merges therefore leave lapsed rows alone, and the keeper deletes them. It finds
// them in an index by time, which every write keeps up, and which is made in the
// background for the keys that are older than the period's setting.

// batchBytes bounds the rows that one transaction of the keeper starts from.
const batchBytes = 256 << 10

// deleteLapsed deletes the first of the keys that have lapsed, and records that.
func (k *Keeper) deleteLapsed(ctx context.Context) (progress, error) {
	if k.Level() < Kept {
		return nothingToDo, nil
	}
	var due [][]byte
	err := k.store.Read(func(in *snapshot.Snapshot) (err error) {
		due, _, err = k.findDue(in, 1)
		return err
	})
	if len(due) == 0 || err != nil {
		return nothingToDo, err
	}
	made := allDone
	err = k.store.Update(ctx, func(txn Txn) error {
		due, more, err := k.findDue(txn.Snapshot(), batchBytes)
		if len(due) == 0 || err != nil {
			return err
		}
		txn.Write(row.Tombstone, catalog.LapseMark, nil)
		done, err := expire(txn, due)
		txn.Write(row.RangeDelete, lapses.Start, row.Successor(due[done-1]))
		if more || done < len(due) {
			made = moreToDo
		}
		return err
	})
	return made, err
}

// findDue returns the first keys of the index whose time has come.
func (k *Keeper) findDue(in *snapshot.Snapshot, limitBytes int) (due [][]byte, more bool, err error) {
	size := 0
	// Ending the span at the present spares passing over the later entries that were deleted.
	past := row.Span{Start: lapses.Start, End: appendLapseKey(nil, k.store.Now().UnixMilli()+1, nil)}
	err = in.Each(past, table.Strict, func(r *row.Row) bool {
		more = size >= limitBytes
		if !more {
			due, size = append(due, bytes.Clone(r.Key)), size+len(r.Key)
		}
		return !more
	})
	return due, more, err
}

// expire deletes the keys that still lapse when the index says, and returns how many of
// its rows it has been through, which is at least one.
func expire(txn Txn, due [][]byte) (done int, err error) {
	for ; done < len(due) && err == nil && (done == 0 || !txn.Full()); done++ {
		expiry, key, ok := parseLapseKey(due[done])
		bucket, userKey := catalog.Split(key)
		if !ok || bucket == 0 {
			continue // it is nobody's, and goes with the others
		}
		var stored int64
		stored, err = txn.StoredExpiry(key)
		if err == nil && stored == expiry {
			err = txn.Recorder().record(bucket, &Change{Kind: KeyExpired, Key: userKey})
			txn.Write(row.Tombstone, key, nil)
		}
	}
	return done, err
}

// index adds more of what the store had before its period was set to the indexes of
// lapses and of names. A row that a commit replaces meanwhile leaves a stale entry, which
// does no harm. After Close it starts again.
func (k *Keeper) index(ctx context.Context) (progress, error) {
	if setting := k.store.Setting(); setting.Period == 0 || setting.Indexed {
		return nothingToDo, nil
	}
	var entries []indexEntry
	var rest []byte
	err := k.store.Read(func(in *snapshot.Snapshot) (err error) {
		entries, rest, err = findUnindexed(*in, k.unindexed)
		return err
	})
	if len(entries) > 0 && err == nil {
		err = k.store.Update(ctx, func(txn Txn) error {
			for i, e := range entries {
				if i > 0 && txn.Full() {
					rest = e.source
					break
				}
				txn.Write(row.Inline, e.key, e.value)
			}
			return nil
		})
	}
	if err != nil {
		return nothingToDo, err
	}
	k.unindexed = rest
	if rest != nil {
		return moreToDo, nil
	}
	return moreToDo, k.changeSetting(func(setting *manifest.History) { setting.Indexed = true })
}

// An indexEntry is a row of an index, and the key of the row that it stands for.
type indexEntry struct{ source, key, value []byte }

// findUnindexed reads some rows from a key on. It returns their entries, and the key to go
// on from, which is nil at the end. The names of buckets come first.
func findUnindexed(in snapshot.Snapshot, from []byte) (entries []indexEntry, rest []byte, err error) {
	const rowsAtOnce = 1 << 16
	in.Now = math.MinInt64 // so that the keys that have lapsed are found too
	span := row.Span{Start: row.Max(from, catalog.AllChildren.Start), End: catalog.AllChildren.End}
	if span.Empty() {
		span = row.Span{Start: row.Max(from, catalog.Span.End), End: row.MaxKey}
	} else if in.Expiring() {
		rest = catalog.Span.End
	}
	seen, size := 0, 0
	readErr := in.Each(span, table.Strict, func(r *row.Row) bool {
		if seen == rowsAtOnce || size >= batchBytes {
			rest = bytes.Clone(r.Key)
			return false
		}
		var e indexEntry
		e, err = entryFor(&in, r)
		if e.key != nil {
			entries, size = append(entries, e), size+len(e.source)+len(e.key)
		}
		seen++
		return err == nil
	})
	if readErr != nil {
		return nil, nil, readErr
	}
	return entries, rest, err
}

// entryFor returns no key for a row that needs no entry.
func entryFor(in *snapshot.Snapshot, r *row.Row) (indexEntry, error) {
	if r.Kind.Expires() {
		return indexEntry{source: bytes.Clone(r.Key), key: appendLapseKey(nil, r.Expiry(), r.Key)}, nil
	}
	if !catalog.AllChildren.Contains(r.Key) {
		return indexEntry{}, nil
	}
	stored, err := in.Value(r)
	if err != nil {
		return indexEntry{}, err
	}
	child, err := catalog.Parse(stored)
	if err != nil {
		return indexEntry{}, err
	}
	source := bytes.Clone(r.Key)
	_, name := catalog.Split(source[prefixBytes:])
	return indexEntry{source, NameKey(child), name}, nil
}
