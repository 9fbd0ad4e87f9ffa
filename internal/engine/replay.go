package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/dreydb/drey/internal/backup"
	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/check"
	"github.com/dreydb/drey/internal/compress"
	"github.com/dreydb/drey/internal/fault"
	"github.com/dreydb/drey/internal/history"
	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/snapshot"
	"github.com/dreydb/drey/internal/tree"
	"github.com/dreydb/drey/internal/version"
)

// RestoreBackup makes a new store at to, as the backup at from has it at a point.
func RestoreBackup(ctx context.Context, from, to string, at backup.Point, config Config) error {
	restore := backup.Restore{From: config.location(from), To: config.location(to), Sizes: config.sizes(), At: at}
	// The clock stands before every expiry, so that the store is as it was by any other.
	config.Now = func() time.Time { return time.UnixMilli(0) }
	config.Incomplete, config.NoSync, config.Preload, config.CheckBytes, config.Compression = true, true, false, false, compress.AsBefore
	restore.Replay = func(ctx context.Context, rows *snapshot.Snapshot, after, last uint64) error {
		e, err := Open(to, config)
		if err != nil {
			return err
		}
		r := replay{engine: e, rows: rows, reader: history.Reader{After: after}, last: last}
		return errors.Join(r.run(ctx), e.Close())
	}
	return restore.Run(ctx)
}

// RestoreSpans returns what can be restored from a store that is a backup.
func (e *Engine) RestoreSpans() []backup.Span {
	v := e.files.Current()
	if !v.IsBackup {
		return nil
	}
	state := manifest.State{Commits: v.Commits, Backups: v.Backups}
	return backup.Spans(state.AllBackups())
}

// checkEarlierBackups is Check for the other backups in the folder of one.
func (e *Engine) checkEarlierBackups(ctx context.Context, v *version.Version) error {
	for _, b := range v.Backups.Earlier {
		rows, closeFiles, err := backup.Open(e.files.Dir, b)
		if err == nil {
			earlier := &version.Version{Tables: tree.Listed(tree.New(rows.Runs...)), Values: b.Values}
			err = fault.Guard(func() error { return check.Run(ctx, e.files.Dir, earlier, rows) })
			closeFiles()
		}
		if err != nil {
			return fmt.Errorf("%w (in the earlier backup, of version %d, that the folder keeps for going back)", err, b.Commits.Last)
		}
	}
	return nil
}

// A replay applies another store's history. Nobody can see its store until it is done, so
// its transactions need not end where the commits did.
type replay struct {
	engine *Engine
	rows   *snapshot.Snapshot
	reader history.Reader
	last   uint64
	events []history.Event
}

func (r *replay) run(ctx context.Context) error {
	// This drops the rows of the store's own history, which ends where the replay begins.
	if err := r.engine.SetHistory(0); err != nil {
		return err
	}
	for r.reader.After < r.last {
		if err := ctx.Err(); err != nil {
			return err
		}
		var err error
		r.events, err = r.reader.Read(r.events[:0], r.rows, int(r.engine.config.BatchBytes/4))
		if err != nil {
			return err
		}
		t, err := r.engine.Begin(Write)
		if err != nil {
			return err
		}
		if err := Run(t, func(t *Txn) error { return r.applyEvents(ctx, t) }, t); err != nil {
			return err
		}
	}
	return nil
}

func (r *replay) applyEvents(ctx context.Context, t *Txn) error {
	for i := range r.events {
		if e := &r.events[i]; e.Version <= r.last {
			if err := r.apply(ctx, t, e); err != nil {
				return fmt.Errorf("%w (in replaying the commit of version %d)", err, e.Version)
			}
		}
	}
	return nil
}

func (r *replay) apply(ctx context.Context, t *Txn, e *history.Event) error {
	if e.Kind == history.BucketCreated || e.Kind == history.BucketDeleted || e.Kind == history.BucketMoved {
		return applyToChild(t, e)
	}
	bucket, err := mustFind(t, e.Bucket)
	switch {
	case err != nil:
		return err
	case e.Kind == history.SequenceSet:
		return t.SetSequence(bucket, e.Sequence)
	case e.Kind == history.RangeDeleted:
		return t.DeleteRange(t.Keys(bucket, e.Range.Start, e.Range.End))
	case e.Kind != history.KeyPut:
		return t.Delete(t.Key(bucket, e.Key))
	case e.Apart():
		return e.WithValue(r.rows, func(value *row.Row) error { return r.putLarge(ctx, t, t.Key(bucket, e.Key), value, e.Expiry) })
	}
	return t.Put(t.Key(bucket, e.Key), e.Value, e.Expiry)
}

// putLarge holds a value in memory only if that is no more than a write set may.
func (r *replay) putLarge(ctx context.Context, t *Txn, key []byte, value *row.Row, expiry int64) error {
	if value.Kind.IsPointer() {
		file, p, err := r.rows.Values.Resolve(value.Body())
		if err != nil {
			return err
		}
		if p.Length > min(r.engine.config.BatchBytes, t.WholeBytes()) {
			staged, err := r.engine.Stage(ctx, io.NewSectionReader(file.NewReader(p), 0, p.Length))
			if err != nil {
				return err
			}
			defer staged.Discard()
			return t.PutStaged(key, staged, expiry)
		}
	}
	whole, err := r.rows.Value(value)
	if err != nil {
		return err
	}
	return t.Put(key, whole, expiry)
}

func applyToChild(t *Txn, e *history.Event) error {
	last := len(e.Bucket) - 1
	parent, err := mustFind(t, e.Bucket[:last])
	if err != nil {
		return err
	}
	name := e.Bucket[last]
	child, err := t.Child(parent, name)
	switch {
	case err != nil:
		return err
	case (child == 0) != (e.Kind == history.BucketCreated):
		return errAstray(e.Bucket)
	case e.Kind == history.BucketDeleted:
		return t.DeleteChild(parent, name, child)
	case e.Kind == history.BucketMoved:
		to, err := mustFind(t, e.MovedTo[:len(e.MovedTo)-1])
		if err != nil {
			return err
		}
		return t.Move(parent, name, child, to)
	}
	child, err = t.NewBucket()
	if err != nil {
		return err
	}
	return t.Adopt(parent, name, child)
}

func mustFind(t *Txn, path []string) (bucket catalog.Bucket, err error) {
	bucket = catalog.Root
	for _, name := range path {
		bucket, err = t.Child(bucket, name)
		if bucket == 0 {
			return 0, cmp.Or(err, errAstray(path))
		}
	}
	return bucket, nil
}

func errAstray(path []string) error {
	return fmt.Errorf("%w: the history does not follow from the backup before it, at bucket %.64q", seal.ErrCorrupt, path)
}
