package store

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/bbolt"

	"github.com/dreydb/drey/bench/internal/result"
)

func init() {
	const module = "go.etcd.io/bbolt"
	const common = "FillPercent 1 for sorted loads; NoGrowSync beside NoSync"
	Register(Kind{
		Name: "bbolt", Module: module, Settings: common, Role: result.Rival, Default: withRealAndBusy,
		Secondary: true, Buckets: true, Inert: true,
		Open: func(c Config) (Store, error) { return openBolt(c, *bbolt.DefaultOptions, false) },
	})
	tuned := bbolt.Options{NoFreelistSync: true, FreelistType: bbolt.FreelistMapType, NoStatistics: true, InitialMmapSize: 1 << 30}
	Register(Kind{
		Name: "bbolt-tuned", Module: module, Role: result.Rival, Buckets: true, Inert: true,
		Settings: common + "; NoFreelistSync, hash map freelist, NoStatistics, 1 GiB mapped from the start; concurrent writers use Batch, sized to their number",
		Default:  []string{"point", "real", "busy", "memory", "large", "ycsb", "churn"}, // without its freelist, Open reads the whole file
		Open:     func(c Config) (Store, error) { return openBolt(c, tuned, true) },
	})
}

// boltStore always uses one bucket, since bbolt keeps no keys outside of one.
type boltStore struct {
	boltAPI[*bbolt.Tx, *bbolt.Bucket, *bbolt.Cursor]
	db   *bbolt.DB
	opts bbolt.Options

	mayBatch, batching bool
}

var boltBucket = []byte(bucketName)

func openBolt(c Config, opts bbolt.Options, mayBatch bool) (Store, error) {
	opts.NoSync, opts.NoGrowSync = c.Unsynced, c.Unsynced
	path := filepath.Join(c.Dir, "bolt.db")
	_, statErr := os.Stat(path)
	db, err := bbolt.Open(path, 0o600, &opts)
	if err != nil {
		return nil, err
	}
	if statErr != nil {
		err = db.Update(func(tx *bbolt.Tx) error {
			_, err := tx.CreateBucket(boltBucket)
			return err
		})
		if err != nil {
			return nil, errors.Join(err, db.Close())
		}
	}
	s := &boltStore{db: db, opts: opts, mayBatch: mayBatch}
	if s.runner = db; c.Sorted {
		s.tune = func(b *bbolt.Bucket) { b.FillPercent = 1 }
	}
	return s, nil
}

func (s *boltStore) Get(key []byte, visit func([]byte)) error {
	return s.db.View(func(tx *bbolt.Tx) error {
		if value := tx.Bucket(boltBucket).Get(key); value != nil {
			visit(value)
		}
		return nil
	})
}

func (s *boltStore) Scan(start []byte, limit int, visit func(key, value []byte)) error {
	return s.db.View(func(tx *bbolt.Tx) error {
		c := tx.Bucket(boltBucket).Cursor()
		for key, value := c.Seek(start); key != nil; key, value = c.Next() {
			visit(key, value)
			if limit--; limit == 0 {
				break
			}
		}
		return nil
	})
}

// ExpectWriters has a batch commit as soon as every writer is in it. On its
// defaults, Batch would wait 10 ms for a thousand.
func (s *boltStore) ExpectWriters(count int) {
	s.batching = s.mayBatch && count > 1
	s.db.MaxBatchSize, s.db.MaxBatchDelay = count, time.Millisecond
}

func (s *boltStore) Put(key, value []byte) error {
	// Only the function given to Batch is allocated, so each has its own.
	if s.batching {
		return s.db.Batch(func(tx *bbolt.Tx) error { return s.bucket(tx).Put(key, value) })
	}
	return s.db.Update(func(tx *bbolt.Tx) error { return s.bucket(tx).Put(key, value) })
}

func (s *boltStore) Modify(key []byte, change func([]byte) []byte) error {
	modify := func(b *bbolt.Bucket) error { return b.Put(key, change(b.Get(key))) }
	if s.batching {
		return s.db.Batch(func(tx *bbolt.Tx) error { return modify(s.bucket(tx)) })
	}
	return s.db.Update(func(tx *bbolt.Tx) error { return modify(s.bucket(tx)) })
}

// Settle copies the store into full pages, as the bbolt compact command does.
func (s *boltStore) Settle() error {
	path := s.db.Path()
	packed, err := bbolt.Open(path+".new", 0o600, &s.opts)
	if err != nil {
		return err
	}
	if err := errors.Join(bbolt.Compact(packed, s.db, 16<<20), packed.Close(), s.db.Close()); err != nil {
		return err
	}
	if err := os.Rename(path+".new", path); err != nil {
		return err
	}
	db, err := bbolt.Open(path, 0o600, &s.opts)
	if err == nil {
		s.db, s.runner = db, db
	}
	return err
}

// boltAPI is the part of an adapter that bbolt and Drey's package bolt share.
// The short operations are not in it: what passes through an interface is
// allocated, and its methods are not inlined, which would show in them.
type boltAPI[Tx interface{ Bucket([]byte) B }, B boltKeys[C], C boltCursor] struct {
	runner interface {
		View(func(Tx) error) error
		Update(func(Tx) error) error
		Close() error
	}
	tune func(B) // before each write, unless it is nil
}

type boltKeys[C any] interface {
	Get(key []byte) []byte
	Put(key, value []byte) error
	Delete(key []byte) error
	Cursor() C
}

type boltCursor interface {
	First() (key, value []byte)
	Delete() error
}

// bucket returns the bucket, ready for writing.
func (s *boltAPI[Tx, B, C]) bucket(tx Tx) B {
	b := tx.Bucket(boltBucket)
	if s.tune != nil {
		s.tune(b)
	}
	return b
}

func (s *boltAPI[Tx, B, C]) update(fn func(B) error) error {
	return s.runner.Update(func(tx Tx) error { return fn(s.bucket(tx)) })
}

func (s *boltAPI[Tx, B, C]) Write(ops []Op) error {
	return s.update(func(b B) (err error) {
		for i := 0; i < len(ops) && err == nil; i++ {
			if op := &ops[i]; op.Delete {
				err = b.Delete(op.Key)
			} else {
				err = b.Put(op.Key, op.Value)
			}
		}
		return err
	})
}

func (s *boltAPI[Tx, B, C]) GetMany(keys [][]byte, visit func(int, []byte)) error {
	return s.runner.View(func(tx Tx) error {
		b := tx.Bucket(boltBucket)
		for i, key := range keys {
			if value := b.Get(key); value != nil {
				visit(i, value)
			}
		}
		return nil
	})
}

func (s *boltAPI[Tx, B, C]) Pop(visit func(key, value []byte)) error {
	return s.update(func(b B) error {
		c := b.Cursor()
		key, value := c.First()
		if key == nil {
			return nil
		}
		visit(key, value)
		return c.Delete()
	})
}

func (s *boltAPI[Tx, B, C]) Close() error { return s.runner.Close() }
