package concurrent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/storetest"
)

// storeCalls has the methods of DB and Watcher, but for DB.Close, which ends a heat.
var storeCalls = map[string]func(*racer) error{
	"DB.View":       func(r *racer) error { return r.managed(drey.Read, r.View) },
	"DB.Update":     func(r *racer) error { return r.managed(drey.Write, r.Update) },
	"DB.Optimistic": func(r *racer) error { return r.managed(drey.Optimistic, r.Optimistic) },
	"DB.UpdateContext": func(r *racer) error {
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		return r.managed(drey.Write, func(fn func(drey.Tx) error) error { return r.UpdateContext(ctx, fn) })
	},
	"DB.Begin": (*racer).unmanaged,
	"DB.Get":   func(r *racer) error { return r.checkLedgerIn(r.DB) },
	"DB.Put": func(r *racer) error {
		return r.settle(r.acknowledged+1, r.Put(r.ledgerKey(), ledgerValue(r.acknowledged+1)))
	},
	"DB.Delete":  func(r *racer) error { return r.settle(0, r.Delete(r.ledgerKey())) },
	"DB.Sync":    func(r *racer) error { return r.Sync() },
	"DB.Stats":   func(r *racer) error { return r.Stats().BackgroundError },
	"DB.Check":   func(r *racer) error { return r.maybeCutShort(r.Check) },
	"DB.Compact": func(r *racer) error { return r.unlessReadOnly(r.maybeCutShort(r.Compact)) },
	"DB.Backup": func(r *racer) error {
		return r.maybeCutShort(func(ctx context.Context) error { return r.checkBackup(r.Backup(ctx, r.backupDir())) })
	},
	"DB.Checkpoint": func(r *racer) error { return r.checkBackup(r.Checkpoint(r.backupDir())) },
	"DB.Stage": func(r *racer) error {
		return r.unlessReadOnly(r.maybeCutShort(func(ctx context.Context) error {
			staged, err := r.Stage(ctx, bytes.NewReader(make([]byte, 1000)))
			storetest.OneOf(r.random, r.racers...).staged.Swap(staged).Discard()
			return err
		}))
	},
	"DB.Watch": func(r *racer) error {
		w, err := r.Watch(r.span(), storetest.OneOf(r.random, nil, []string{r.name()})...)
		if old := r.watcher.Swap(w); old != nil {
			old.Close()
		}
		return err
	},
	"DB.RestoreSpans": (*racer).wantNoSpans,
	"DB.SetHistory":   (*racer).setHistory,
	"DB.Feed":         (*racer).openFeed,
	"Feed.Next":       (*racer).readEvents,
	"Feed.Reader":     (*racer).readFedValue,
	"Feed.Close":      (*racer).closeFeed,
	"Watcher.Next":    (*racer).readChanges,
	"Watcher.Close": func(r *racer) error {
		if w := storetest.OneOf(r.random, r.racers...).watcher.Load(); w != nil {
			w.Close()
		}
		return r.readChanges() // its own watcher may be the one that was closed
	},
}

func (r *racer) unlessReadOnly(err error) error {
	return except(err, r.Options.ReadOnly, drey.ErrReadOnly)
}

// maybeCutShort makes a call whose context may end while it runs.
func (r *racer) maybeCutShort(call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), storetest.OneOf(r.random, time.Hour, time.Hour, 200*time.Microsecond))
	defer cancel()
	err := call(ctx)
	return except(err, ctx.Err() != nil, context.DeadlineExceeded)
}

func (r *racer) readChanges() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Millisecond)
	defer cancel()
	for w := r.watcher.Load(); w != nil; {
		change, err := w.Next(ctx)
		if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, drey.ErrLagged) || errors.Is(err, drey.ErrClosed) {
			break
		}
		if err := errors.Join(err, checkChange(change)); err != nil {
			return err
		}
	}
	return nil
}

func checkChange(c drey.Change) error {
	if c.Kind != drey.KeyPut {
		return nil
	}
	return checkRow(c.Key, c.Value)
}

func (r *racer) backupDir() string { return filepath.Join(r.backups, fmt.Sprint("backup", r.number)) }

// checkBackup verifies a backup that was made without an error.
func (r *racer) checkBackup(err error) error {
	if err != nil {
		return err
	}
	copied := storetest.Store{Dir: r.backupDir(), Disk: r.Disk}
	db, err := copied.OpenWith(drey.Options{ReadOnly: true, EncryptionKey: r.Options.EncryptionKey, Now: r.Options.Now})
	if err != nil {
		return err
	}
	return errors.Join(db.View(r.checkLedger), db.Check(context.Background()), db.Close())
}

// A racer's ledger is a key that it alone changes, in each of its commits. So the
// racer knows at any time what the ledger must say.
const ledgerPrefix = "ledger/"

func (r *racer) ledgerKey() []byte { return fmt.Append(nil, ledgerPrefix, r.number) }

// ledgerValue is small, large, or too large to go through the log.
func ledgerValue(count int) []byte {
	return fmt.Appendf(nil, "%*d", []int{1, 150, 600}[count%3], count)
}

func (r *racer) checkLedger(tx drey.Tx) error { return r.checkLedgerIn(tx) }

func (r *racer) checkLedgerIn(from storetest.Getter) error {
	value, err := from.Get(r.ledgerKey())
	if r.acknowledged == 0 && errors.Is(err, drey.ErrNotFound) {
		return nil
	}
	if err == nil && !bytes.Equal(value, ledgerValue(r.acknowledged)) {
		err = fmt.Errorf("it says %q", bytes.TrimSpace(value))
	}
	return named(fmt.Sprintf("the ledger of racer %d must say %d", r.number, r.acknowledged), err)
}

// settle takes the outcome of a commit that was to set the ledger to count.
func (r *racer) settle(count int, err error) error {
	if err == nil {
		r.acknowledged = count
	}
	return r.unlessReadOnly(err)
}

// managed runs a transaction through View, Update or Optimistic.
func (r *racer) managed(mode drey.Mode, run storetest.Transactor) error {
	outcome := storetest.Unless(r.random.IntN(8) > 0, storetest.ErrGiveUp)
	var ended drey.Tx
	err := run(func(tx drey.Tx) error {
		ended = tx
		if err := r.transact(tx, mode); err != nil {
			return err
		}
		return outcome
	})
	if mode != drey.Read {
		err = r.settle(r.acknowledged+1, err)
	}
	if err := except(err, outcome != nil, outcome); err != nil {
		return err
	}
	return r.useEnded(ended)
}

// unmanaged runs a transaction from Begin to Commit or Rollback.
func (r *racer) unmanaged() error {
	mode := storetest.OneOf(r.random, drey.Read, drey.Write, drey.Optimistic)
	tx, err := r.Begin(mode)
	if err != nil {
		return r.unlessReadOnly(err)
	}
	if err = r.transact(tx, mode); err != nil || r.random.IntN(5) == 0 {
		r.made.Store("Tx.Rollback", true)
		tx.Rollback()
	} else {
		r.made.Store("Tx.Commit", true)
		if err = tx.Commit(); mode != drey.Read {
			err = except(r.settle(r.acknowledged+1, err), mode == drey.Optimistic, drey.ErrConflict)
		}
	}
	if err != nil {
		return err
	}
	return r.useEnded(tx)
}

// useEnded calls a transaction that is over, whose slot another racer may now have.
func (r *racer) useEnded(tx drey.Tx) error {
	t := &turn{racer: r, tx: tx}
	name, call := draw(r, "", bucketCalls)
	tx.SkipSync()
	tx.Rollback()
	if err := tx.Commit(); !errors.Is(err, drey.ErrTxDone) {
		return fmt.Errorf("a second Commit gave %v", err) //nolint:errorlint // it may be nil
	}
	return named(name+" after the end", except(call(t, tx), true, drey.ErrTxDone))
}
