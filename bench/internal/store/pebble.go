package store

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/sstable"

	"github.com/dreydb/drey/bench/internal/result"
)

func init() {
	const tuned = "10-bit Bloom filter, 256 MiB cache, newest format"
	const snappy, zstd = "64 MiB memtables, its default compression", "64 MiB memtables, zstd at every level"
	for _, v := range []struct {
		name, settings string
		experiments    []string
		tune           func(*pebble.Options)
	}{
		{"pebble", "defaults", withRealAndBusy, func(*pebble.Options) {}},
		{"pebble-tuned", tuned, withBusy, tunePebble},
		{"pebble-writes", tuned + ", 64 MiB memtables, no compression", []string{"point", "ycsb"}, tunePebbleForWrites},
		{"pebble-values", tuned + ", value separation from 1 KiB", []string{"memory", "large", "churn"}, separatePebbleValues},
		{"pebble-snappy", "256 MiB cache, " + snappy, onlyReal, compressPebble(sstable.SnappyCompression, 256<<20)},
		{"pebble-zstd", "256 MiB cache, " + zstd, realAndBusy, compressPebble(sstable.ZstdCompression, 256<<20)},
		{"pebble-snappy-128mib", "128 MiB cache, " + snappy, onlyReal, compressPebble(sstable.SnappyCompression, 128<<20)},
		{"pebble-zstd-128mib", "128 MiB cache, " + zstd, onlyReal, compressPebble(sstable.ZstdCompression, 128<<20)},
	} {
		Register(Kind{
			Name: v.name, Module: "github.com/cockroachdb/pebble/v2", Settings: v.settings,
			Role: result.Rival, Default: v.experiments, Secondary: v.name != "pebble-tuned", LosesUnsynced: true,
			Open: func(c Config) (Store, error) {
				opts := &pebble.Options{Logger: quietPebble{pebble.DefaultLogger}}
				v.tune(opts)
				db, err := pebble.Open(c.Dir, opts)
				if err != nil {
					return nil, err
				}
				return &pebbleStore{db: db, commit: &pebble.WriteOptions{Sync: !c.Unsynced}}, nil
			},
		})
	}
}

func tunePebble(o *pebble.Options) {
	o.CacheSize = 256 << 20
	o.FormatMajorVersion = pebble.FormatNewest
	o.Levels[0].FilterPolicy = bloom.FilterPolicy(10) // deeper levels inherit it
}

func tunePebbleForWrites(o *pebble.Options) {
	tunePebble(o)
	o.MemTableSize = 64 << 20
	o.CacheSize += 2 * int64(o.MemTableSize) // memtables are taken out of the cache
	o.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionNone })
}

// compressPebble has no Bloom filter, which would cost disk and spare no read of
// a key that is there. It keeps the default format, in which real keys take less disk.
func compressPebble(profile *sstable.CompressionProfile, cacheBytes int64) func(*pebble.Options) {
	return func(o *pebble.Options) {
		tunePebbleForWrites(o)
		o.CacheSize = cacheBytes + 2*int64(o.MemTableSize) // Memtables are taken out of the cache.
		o.Levels[0].FilterPolicy, o.FormatMajorVersion = nil, pebble.FormatDefault
		o.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.UniformDBCompressionSettings(profile) })
	}
}

func separatePebbleValues(o *pebble.Options) {
	tunePebble(o)
	o.Experimental.ValueSeparationPolicy = func() pebble.ValueSeparationPolicy {
		return pebble.ValueSeparationPolicy{
			Enabled: true, MinimumSize: 1 << 10, MaxBlobReferenceDepth: 10,
			RewriteMinimumAge: 10 * time.Second, TargetGarbageRatio: 0.2,
		}
	}
}

type quietPebble struct{ pebble.Logger }

func (quietPebble) Infof(string, ...any) {}

// pebbleStore is no Modifier: Pebble has atomic batches, but no transactions.
type pebbleStore struct {
	db     *pebble.DB
	commit *pebble.WriteOptions
}

func (s *pebbleStore) Put(key, value []byte) error { return s.db.Set(key, value, s.commit) }

func (s *pebbleStore) Write(ops []Op) (err error) {
	const batchHeader, opHeader = 12, 11
	size := batchHeader
	for i := range ops {
		size += opHeader + len(ops[i].Key) + len(ops[i].Value)
	}
	batch := s.db.NewBatchWithSize(size) // spares Pebble the copies of a growing buffer
	for i := 0; i < len(ops) && err == nil; i++ {
		if op := &ops[i]; op.Delete {
			err = batch.Delete(op.Key, nil)
		} else {
			err = batch.Set(op.Key, op.Value, nil)
		}
	}
	if err == nil {
		err = batch.Commit(s.commit)
	}
	return errors.Join(err, batch.Close())
}

func pebbleGet(r pebble.Reader, key []byte, visit func([]byte)) error {
	value, loan, err := r.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	visit(value)
	return loan.Close()
}

func (s *pebbleStore) Get(key []byte, visit func([]byte)) error { return pebbleGet(s.db, key, visit) }

func (s *pebbleStore) GetMany(keys [][]byte, visit func(int, []byte)) (err error) {
	snapshot := s.db.NewSnapshot()
	for i := 0; i < len(keys) && err == nil; i++ {
		err = pebbleGet(snapshot, keys[i], func(value []byte) { visit(i, value) })
	}
	return errors.Join(err, snapshot.Close())
}

func (s *pebbleStore) Scan(start []byte, limit int, visit func(key, value []byte)) error {
	it, err := s.db.NewIter(nil)
	if err != nil {
		return err
	}
	var ok bool
	if start == nil {
		ok = it.First()
	} else {
		ok = it.SeekGE(start)
	}
	for ; ok; ok = it.Next() {
		value, err := it.ValueAndErr()
		if err != nil {
			return errors.Join(err, it.Close())
		}
		visit(it.Key(), value)
		if limit--; limit == 0 {
			break
		}
	}
	return it.Close()
}

func (s *pebbleStore) Pop(visit func(key, value []byte)) error {
	var deleteErr error
	err := s.Scan(nil, 1, func(key, value []byte) {
		visit(key, value)
		deleteErr = s.db.Delete(key, s.commit)
	})
	return errors.Join(err, deleteErr)
}

func (s *pebbleStore) Settle() error {
	return s.db.Compact(context.Background(), []byte{0}, bytes.Repeat([]byte{0xff}, 256), true)
}

func (s *pebbleStore) Close() error { return s.db.Close() }
