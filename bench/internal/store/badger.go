package store

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"

	"github.com/dreydb/drey/bench/internal/result"
)

func init() {
	const compressing = "SyncWrites, MemTableSize 128 MiB, no iterator prefetch, no metrics, conflicts detected only where there can be any, "
	for _, v := range []badgerVariant{
		{name: "badger", settings: "SyncWrites", experiments: everyComparison},
		{
			name: "badger-tuned", experiments: withRealAndBusy, tuned: true,
			settings: "SyncWrites, ValueThreshold 1 KiB, no iterator prefetch, no compression and so no block cache, no metrics, conflicts detected only where there can be any; in churn, RunValueLogGC every second",
		},
		{
			name: "badger-batch", experiments: []string{"memory"}, writeBatch: true,
			settings: "SyncWrites; writes through WriteBatch, which splits a batch and so is not atomic",
		},
		{
			name: "badger-performance", experiments: []string{"memory"}, performance: true,
			settings: "SyncWrites, MemTableSize 3,072 MiB, ValueLogFileSize 256 MiB",
		},
		{name: "badger-snappy", experiments: onlyReal, compression: options.Snappy, settings: compressing + "its default compression"},
		{name: "badger-zstd", experiments: onlyReal, compression: options.ZSTD, settings: compressing + "zstd"},
		{
			name: "badger-encrypted", experiments: onlyReal, compression: options.Snappy, encrypted: true,
			settings: compressing + "its default compression, AES-256, IndexCacheSize 256 MiB",
		},
	} {
		Register(Kind{
			Name: v.name, Module: "github.com/dgraph-io/badger/v4", Settings: v.settings,
			Role: result.Rival, Default: v.experiments, Secondary: !v.tuned, Expiry: true, Open: v.open,
		})
	}
}

type badgerVariant struct {
	name, settings                 string
	experiments                    []string
	tuned, writeBatch, performance bool

	// A variant that names a compression is tuned for data that shrinks.
	compression options.CompressionType
	encrypted   bool
}

type badgerStore struct {
	badgerVariant
	db        *badger.DB
	closing   chan struct{}
	collector sync.WaitGroup
}

func (v badgerVariant) open(c Config) (Store, error) {
	opts := badger.DefaultOptions(c.Dir).WithSyncWrites(!c.Unsynced).WithLogger(nil)
	if v.tuned {
		opts = opts.WithValueThreshold(1 << 10).WithCompression(options.None).WithBlockCacheSize(0).
			WithMetricsEnabled(false).WithDetectConflicts(c.Modifying)
	}
	if v.compression != options.None {
		// Values stay in the tables, since the value log is not compressed. A
		// transaction may then take 15% of a memtable, and 10,000 documents need more.
		opts = opts.WithCompression(v.compression).WithMemTableSize(128 << 20).
			WithMetricsEnabled(false).WithDetectConflicts(c.Modifying)
	}
	if v.encrypted {
		opts = opts.WithEncryptionKey(benchKey).WithIndexCacheSize(256 << 20)
	}
	if v.performance {
		opts = opts.WithMemTableSize(3072 << 20).WithValueLogFileSize(256 << 20)
	}
	db, err := badger.Open(opts)
	if err != nil {
		return nil, err
	}
	s := &badgerStore{badgerVariant: v, db: db, closing: make(chan struct{})}
	if v.tuned && c.Churn {
		s.collector.Go(s.collectUntilClosed)
	}
	return s, nil
}

// collectUntilClosed is the loop that Badger leaves to the application.
func (s *badgerStore) collectUntilClosed() {
	for {
		select {
		case <-s.closing:
			return
		case <-time.After(time.Second):
			_ = s.collect() // tried again in a second
		}
	}
}

func (s *badgerStore) collect() error {
	for {
		if err := s.db.RunValueLogGC(0.5); errors.Is(err, badger.ErrNoRewrite) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (s *badgerStore) Put(key, value []byte) error {
	return s.db.Update(func(txn *badger.Txn) error { return txn.Set(key, value) })
}

func (s *badgerStore) Write(ops []Op) error {
	if s.writeBatch {
		batch := s.db.NewWriteBatch()
		defer batch.Cancel()
		if err := badgerApply(batch, ops); err != nil {
			return err
		}
		return batch.Flush()
	}
	err := s.db.Update(func(txn *badger.Txn) error { return badgerApply(txn, ops) })
	if errors.Is(err, badger.ErrTxnTooBig) {
		return fmt.Errorf("%w: %w", ErrRefused, err)
	}
	return err
}

type badgerWriter interface {
	SetEntry(*badger.Entry) error
	Delete(key []byte) error
}

func badgerApply(w badgerWriter, ops []Op) (err error) {
	for _, op := range ops {
		switch {
		case op.Delete:
			err = w.Delete(op.Key)
		case op.TTL > 0:
			err = w.SetEntry(badger.NewEntry(op.Key, op.Value).WithTTL(op.TTL))
		default:
			err = w.SetEntry(badger.NewEntry(op.Key, op.Value))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func badgerGet(txn *badger.Txn, key []byte, visit func([]byte)) error {
	item, err := txn.Get(key)
	if errors.Is(err, badger.ErrKeyNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	return item.Value(func(value []byte) error {
		visit(value)
		return nil
	})
}

func (s *badgerStore) Get(key []byte, visit func([]byte)) error {
	return s.db.View(func(txn *badger.Txn) error { return badgerGet(txn, key, visit) })
}

func (s *badgerStore) GetMany(keys [][]byte, visit func(int, []byte)) error {
	return s.db.View(func(txn *badger.Txn) error {
		for i, key := range keys {
			if err := badgerGet(txn, key, func(value []byte) { visit(i, value) }); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *badgerStore) scan(txn *badger.Txn, start []byte, limit int, visit func(key, value []byte)) error {
	opts := badger.DefaultIteratorOptions
	opts.PrefetchValues = !s.tuned && s.compression == options.None
	opts.PrefetchSize = min(opts.PrefetchSize, limit)
	it := txn.NewIterator(opts)
	defer it.Close()
	for it.Seek(start); it.Valid(); it.Next() {
		item := it.Item()
		err := item.Value(func(value []byte) error {
			visit(item.Key(), value)
			return nil
		})
		if limit--; err != nil || limit == 0 {
			return err
		}
	}
	return nil
}

func (s *badgerStore) Scan(start []byte, limit int, visit func(key, value []byte)) error {
	return s.db.View(func(txn *badger.Txn) error { return s.scan(txn, start, limit, visit) })
}

func (s *badgerStore) Pop(visit func(key, value []byte)) error {
	return s.db.Update(func(txn *badger.Txn) error {
		var first []byte // a copy, because the transaction keeps the key and the iterator reuses it
		err := s.scan(txn, nil, 1, func(key, value []byte) {
			visit(key, value)
			first = append(first, key...)
		})
		if err != nil || first == nil {
			return err
		}
		return txn.Delete(first)
	})
}

func (s *badgerStore) Modify(key []byte, change func([]byte) []byte) error {
	for {
		err := s.db.Update(func(txn *badger.Txn) error {
			var next []byte
			if err := badgerGet(txn, key, func(old []byte) { next = change(old) }); err != nil {
				return err
			}
			if next == nil {
				next = change(nil)
			}
			return txn.Set(key, next)
		})
		if !errors.Is(err, badger.ErrConflict) {
			return err
		}
	}
}

// Settle reopens twice, because Flatten alone leaves the memtable and a lone
// level 0 as they are, and only Close deals with those.
func (s *badgerStore) Settle() error {
	opts := s.db.Opts()
	for _, next := range []badger.Options{opts.WithCompactL0OnClose(true), opts} {
		if err := s.db.Close(); err != nil {
			return err
		}
		db, err := badger.Open(next)
		if err != nil {
			return err
		}
		s.db = db
	}
	if err := s.db.Flatten(2); err != nil {
		return err
	}
	return s.collect()
}

func (s *badgerStore) Close() error {
	close(s.closing)
	s.collector.Wait()
	return s.db.Close()
}
