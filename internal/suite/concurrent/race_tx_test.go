package concurrent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"iter"
	"runtime"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/storetest"
)

// A turn is one transaction of a racer.
type turn struct {
	*racer
	tx drey.Tx
}

// keyspace is what Tx and Bucket share.
type keyspace interface {
	Get(key []byte) ([]byte, error)
	Has(key []byte) (bool, error)
	Expiry(key []byte) (time.Time, error)
	Put(key, value []byte) error
	PutTTL(key, value []byte, ttl time.Duration) error
	PutStaged(key []byte, s *drey.Staged) error
	Reader(key []byte) (*io.SectionReader, error)
	Expire(key []byte, at time.Time) error
	Delete(key []byte) error
	DeleteRange(drey.Range) error
	Clear() error
	Scan(drey.Range) iter.Seq2[[]byte, []byte]
	Backward(drey.Range) iter.Seq2[[]byte, []byte]
	Keys(drey.Range) iter.Seq[[]byte]
	Count(drey.Range) (int64, error)
	Estimate(drey.Range) (drey.Extent, error)
	Cursor(drey.Range) *drey.Cursor
	Buckets() *drey.Cursor
	Bucket(name string) (drey.Bucket, error)
	CreateBucket(name string) (drey.Bucket, error)
	DeleteBucket(name string) error
	MoveBucket(name string, to drey.Bucket) error
	Sequence() (uint64, error)
	NextSequence() (uint64, error)
	SetSequence(n uint64) error
}

type (
	txCall     func(*turn) error
	bucketCall func(*turn, keyspace) error
)

// txCalls has the methods that only Tx has, but for those that end it.
var txCalls = map[string]txCall{
	"Err":      func(t *turn) error { return t.tx.Err() },
	"SkipSync": func(t *turn) error { t.tx.SkipSync(); return nil },
	"Version":  func(t *turn) error { t.tx.Version(); return nil },
	"Root":     func(t *turn) error { return t.checkLedgerIn(t.tx.Root()) },
	"WriteTo":  func(t *turn) error { return storetest.ErrorOf(t.tx.WriteTo(io.Discard)) },
	"Restore": func(t *turn) error {
		var dump bytes.Buffer
		if _, err := t.tx.WriteTo(&dump); err != nil {
			return err
		}
		return t.tx.Restore(&dump)
	},
}

var bucketCalls = map[string]bucketCall{
	"Get": func(t *turn, in keyspace) error {
		key := t.key()
		value, err := in.Get(key)
		if err != nil {
			return unlessMissing(err)
		}
		return checkRow(key, value)
	},
	"Has":    func(t *turn, in keyspace) error { return storetest.ErrorOf(in.Has(t.key())) },
	"Expiry": func(t *turn, in keyspace) error { return unlessMissing(storetest.ErrorOf(in.Expiry(t.key()))) },
	"Put":    func(t *turn, in keyspace) error { return in.Put(t.row()) },
	"PutTTL": func(t *turn, in keyspace) error {
		key, value := t.row()
		t.Clock.Advance(time.Millisecond)
		return in.PutTTL(key, value, 5*time.Millisecond)
	},
	"PutStaged": func(t *turn, in keyspace) error {
		key, value := t.row()
		staged, err := t.Stage(context.Background(), bytes.NewReader(value))
		if err != nil {
			return t.unlessReadOnly(err)
		}
		defer staged.Discard()
		return in.PutStaged(key, staged)
	},
	"Reader": func(t *turn, in keyspace) error {
		key := t.key()
		r, err := in.Reader(key)
		if err != nil {
			return unlessMissing(err)
		}
		value, err := io.ReadAll(r)
		return errors.Join(err, checkRow(key, value))
	},
	"Expire": func(t *turn, in keyspace) error {
		return unlessMissing(in.Expire(t.key(), t.Clock.Now().Add(5*time.Millisecond)))
	},
	"Delete":      func(t *turn, in keyspace) error { return in.Delete(t.key()) },
	"DeleteRange": func(t *turn, in keyspace) error { return in.DeleteRange(t.span()) },
	"Clear":       (*turn).clearButLedgers,
	"Scan":        func(t *turn, in keyspace) error { return checkRows(in.Scan(t.span())) },
	"Backward":    func(t *turn, in keyspace) error { return checkRows(in.Backward(t.span())) },
	"Count":       func(t *turn, in keyspace) error { return storetest.ErrorOf(in.Count(t.span())) },
	"Estimate":    func(t *turn, in keyspace) error { return storetest.ErrorOf(in.Estimate(t.span())) },
	"Keys": func(t *turn, in keyspace) error {
		span := t.span()
		for key := range in.Keys(span) {
			if !storetest.InRange(span, string(key)) {
				return fmt.Errorf("%q lies outside %q", key, span)
			}
		}
		return nil
	},
	"Cursor":  func(t *turn, in keyspace) error { return t.wander(in.Cursor(t.span()), checkRow) },
	"Buckets": func(t *turn, in keyspace) error { return t.wander(in.Buckets(), checkName) },
	"Bucket": func(t *turn, in keyspace) error {
		return except(storetest.ErrorOf(in.Bucket(t.name())), true, drey.ErrBucketNotFound)
	},
	"CreateBucket": func(t *turn, in keyspace) error { return storetest.ErrorOf(in.CreateBucket(t.name())) },
	"DeleteBucket": func(t *turn, in keyspace) error { return in.DeleteBucket(t.name()) },
	"MoveBucket": func(t *turn, in keyspace) error {
		return except(except(in.MoveBucket(t.name(), t.tx.Root()), true, drey.ErrBucketNotFound), true, drey.ErrBucketExists)
	},
	"Sequence":     func(_ *turn, in keyspace) error { return storetest.ErrorOf(in.Sequence()) },
	"NextSequence": func(_ *turn, in keyspace) error { return storetest.ErrorOf(in.NextSequence()) },
	"SetSequence":  func(t *turn, in keyspace) error { return in.SetSequence(t.random.Uint64N(1000)) },
}

func unlessMissing(err error) error { return except(err, true, drey.ErrNotFound) }

// transact makes random calls in a transaction, and advances the ledger if it may write.
func (r *racer) transact(tx drey.Tx, mode drey.Mode) error {
	t := &turn{racer: r, tx: tx}
	for range storetest.OneOf(r.random, 0, 2, 12) {
		if err := except(t.call(), mode == drey.Read, drey.ErrReadOnly); err != nil {
			return err
		}
		if r.random.IntN(4) == 0 {
			runtime.Gosched()
		}
	}
	if err := r.checkLedger(tx); err != nil || mode == drey.Read {
		return err
	}
	if r.random.IntN(3) == 0 {
		tx.SkipSync()
	}
	for range storetest.OneOf(r.random, 0, 0, 0, 3, 3, 10, 120) { // of which the last spills
		if err := tx.Put(r.row()); err != nil {
			return err
		}
	}
	return tx.Put(r.ledgerKey(), ledgerValue(r.acknowledged+1))
}

// call makes one call of the transaction, or of one of its buckets.
func (t *turn) call() error {
	if t.random.IntN(8) == 0 {
		name, call := draw(t.racer, "Tx.", txCalls)
		t.made.Store(name, true)
		return named(name, call(t))
	}
	prefix, in := "Tx.", keyspace(t.tx)
	if t.random.IntN(2) == 0 {
		bucket, err := t.tx.CreateBucket(t.name())
		if err != nil {
			return err
		}
		prefix, in = "Bucket.", bucket
	}
	name, call := draw(t.racer, prefix, bucketCalls)
	t.made.Store(name, true)
	return named(name, errors.Join(call(t, in), t.tx.Err()))
}

// clearButLedgers puts back any ledgers that it clears.
func (*turn) clearButLedgers(in keyspace) error {
	ledgers := map[string][]byte{}
	for key, value := range in.Scan(drey.Prefix([]byte(ledgerPrefix))) {
		ledgers[string(key)] = value
	}
	err := in.Clear()
	for key, value := range ledgers {
		err = errors.Join(err, in.Put([]byte(key), value))
	}
	return err
}

// wander moves a cursor at random, and checks each row that it lands on.
func (t *turn) wander(c *drey.Cursor, check func(key, value []byte) error) error {
	moves := map[string]func() bool{
		"First": c.First, "Last": c.Last, "Next": c.Next, "Prev": c.Prev, "Seek": func() bool { return c.Seek(t.key()) },
	}
	for range 8 {
		name := storetest.OneOf(t.random, "First", "Last", "Next", "Prev", "Seek")
		if t.made.Store("Cursor."+name, true); moves[name]() {
			t.made.Store("Cursor.Key", true)
			t.made.Store("Cursor.Value", true)
			t.made.Store("Cursor.ValueSize", true)
			if size := c.ValueSize(); size != int64(len(c.Value())) {
				return fmt.Errorf("ValueSize gives %d for %d bytes", size, len(c.Value()))
			}
			if err := check(c.Key(), c.Value()); err != nil {
				return named(name, err)
			}
		}
	}
	return nil
}

func (r *racer) key() []byte { return storetest.Numbered(r.random.IntN(100)) }

// span never holds a ledger.
func (r *racer) span() drey.Range {
	first := r.random.IntN(100)
	return drey.Range{Start: storetest.Numbered(first), End: storetest.Numbered(first + 1 + r.random.IntN(40))}
}

func (r *racer) name() string { return storetest.OneOf(r.random, "a", "b", "c") }

func checkName(name, value []byte) error {
	if len(name) != 1 || name[0] < 'a' || name[0] > 'c' || value != nil {
		return fmt.Errorf("a bucket is listed as %q = %q", name, value)
	}
	return nil
}

func (r *racer) row() (key, value []byte) {
	key = r.key()
	return key, valueFor(key, storetest.OneOf(r.random, 0, 8, 8, 40, 40, 40, 150, 600))
}

// valueFor follows from a key and a size, so any reader can verify it. Half of it compresses.
func valueFor(key []byte, size int) []byte {
	return append(storetest.Noise(int(crc32.ChecksumIEEE(key)>>1)^size, size/2), make([]byte, size-size/2)...)
}

func checkRow(key, value []byte) error {
	if !bytes.HasPrefix(key, []byte(ledgerPrefix)) && !bytes.Equal(value, valueFor(key, len(value))) {
		return fmt.Errorf("%q has a value that nobody wrote: %.40x", key, value)
	}
	return nil
}

func checkRows(rows iter.Seq2[[]byte, []byte]) error {
	for key, value := range rows {
		if err := checkRow(key, value); err != nil {
			return err
		}
	}
	return nil
}
