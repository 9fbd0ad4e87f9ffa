package store

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/bench/internal/result"
)

func init() {
	for _, v := range []struct {
		name, settings string
		role           result.Role
		experiments    []string
		opts           drey.Options
	}{
		{"drey", "defaults", result.Subject, slices.Concat(withRealAndBusy, []string{"scale"}), drey.Options{}},
		{"drey-preload", "Preload", result.Variant, []string{"large"}, drey.Options{Preload: true}},
		{"drey-32mib", "Memory 32 MiB", result.Variant, []string{"scale"}, drey.Options{Memory: 32 << 20}},
		{"drey-fast", "FastCompression", result.Variant, realAndBusy, drey.Options{Compression: drey.FastCompression}},
		{"drey-best", "BestCompression", result.Variant, realAndBusy, drey.Options{Compression: drey.BestCompression}},
		{"drey-encrypted", "EncryptionKey", result.Variant, onlyReal, drey.Options{EncryptionKey: benchKey}},
		{"drey-encrypted-fast", "EncryptionKey, FastCompression", result.Variant, onlyReal, drey.Options{EncryptionKey: benchKey, Compression: drey.FastCompression}},
	} {
		Register(Kind{
			Name: v.name, Module: "github.com/dreydb/drey", Settings: v.settings,
			Role: v.role, Default: v.experiments, Buckets: true, Expiry: true,
			Open: func(c Config) (Store, error) { return openDrey(c, v.opts) },
		})
	}
	Register(Kind{
		Name: "drey-history", Module: "github.com/dreydb/drey", Settings: "SetHistory 24h", Role: result.Variant, Buckets: true, Expiry: true,
		Open: openDreyWithHistory,
	})
}

func openDreyWithHistory(c Config) (Store, error) {
	s, err := openDrey(c, drey.Options{})
	if err != nil {
		return nil, err
	}
	if err := s.(*dreyStore).db.SetHistory(24 * time.Hour); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

type dreyStore struct {
	db       *drey.DB
	inBucket bool
}

func openDrey(c Config, opts drey.Options) (Store, error) {
	opts.NoSync = c.Unsynced
	opts.Preload = opts.Preload && c.Reading
	db, err := drey.Open(c.Dir, &opts)
	if err != nil {
		return nil, err
	}
	if c.Bucket {
		err = db.Update(func(tx drey.Tx) error {
			_, err := tx.CreateBucket(bucketName)
			return err
		})
		if err != nil {
			return nil, errors.Join(err, db.Close())
		}
	}
	return &dreyStore{db: db, inBucket: c.Bucket}, nil
}

// bucket looks the bucket up in every transaction, as an application must.
func (s *dreyStore) bucket(tx drey.Tx) (drey.Bucket, error) {
	if s.inBucket {
		return tx.Bucket(bucketName)
	}
	return tx.Root(), nil
}

func (s *dreyStore) within(tx drey.Tx, fn func(drey.Bucket) error) error {
	b, err := s.bucket(tx)
	if err != nil {
		return err
	}
	return fn(b)
}

func (s *dreyStore) view(fn func(drey.Bucket) error) error {
	return s.db.View(func(tx drey.Tx) error { return s.within(tx, fn) })
}

func (s *dreyStore) update(fn func(drey.Bucket) error) error {
	return s.db.Update(func(tx drey.Tx) error { return s.within(tx, fn) })
}

func (s *dreyStore) Put(key, value []byte) error {
	return s.update(func(b drey.Bucket) error { return b.Put(key, value) })
}

func (s *dreyStore) Write(ops []Op) error {
	return s.update(func(b drey.Bucket) (err error) {
		for i := 0; i < len(ops) && err == nil; i++ {
			switch op := &ops[i]; {
			case op.Delete:
				err = b.Delete(op.Key)
			case op.TTL > 0:
				err = b.PutTTL(op.Key, op.Value, op.TTL)
			default:
				err = b.Put(op.Key, op.Value)
			}
		}
		return err
	})
}

func (s *dreyStore) Stream(rows iter.Seq2[[]byte, []byte]) error {
	return s.update(func(b drey.Bucket) error {
		for key, value := range rows {
			if err := b.Put(key, value); err != nil {
				return err
			}
		}
		return nil
	})
}

func dreyGet(b drey.Bucket, key []byte, visit func([]byte)) error {
	value, err := b.Get(key)
	if err == nil {
		visit(value)
	} else if !errors.Is(err, drey.ErrNotFound) {
		return err
	}
	return nil
}

func (s *dreyStore) Get(key []byte, visit func([]byte)) error {
	return s.db.View(func(tx drey.Tx) error {
		b, err := s.bucket(tx)
		if err != nil {
			return err
		}
		return dreyGet(b, key, visit)
	})
}

func (s *dreyStore) GetMany(keys [][]byte, visit func(int, []byte)) error {
	return s.view(func(b drey.Bucket) (err error) {
		for i := 0; i < len(keys) && err == nil; i++ {
			err = dreyGet(b, keys[i], func(value []byte) { visit(i, value) })
		}
		return err
	})
}

func (s *dreyStore) Scan(start []byte, limit int, visit func(key, value []byte)) error {
	return s.view(func(b drey.Bucket) error {
		left := limit
		for key, value := range b.Scan(drey.Range{Start: start}) {
			visit(key, value)
			if left--; left == 0 {
				break
			}
		}
		return nil
	})
}

func (s *dreyStore) Pop(visit func(key, value []byte)) error {
	return s.update(func(b drey.Bucket) error {
		c := b.Cursor(drey.Range{})
		if !c.First() {
			return nil
		}
		visit(c.Key(), c.Value())
		return b.Delete(c.Key())
	})
}

func (s *dreyStore) Modify(key []byte, change func([]byte) []byte) error {
	return s.db.Optimistic(func(tx drey.Tx) error {
		return s.within(tx, func(b drey.Bucket) error {
			old, err := b.Get(key)
			if err != nil && !errors.Is(err, drey.ErrNotFound) {
				return err
			}
			return b.Put(key, change(old))
		})
	})
}

func (s *dreyStore) Backup(dir string) error { return s.db.Backup(context.Background(), dir) }

func (s *dreyStore) Settle() error { return s.db.Compact(context.Background()) }

func (s *dreyStore) Close() error { return s.db.Close() }
