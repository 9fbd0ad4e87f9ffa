package store

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/bench/internal/result"
	"github.com/dreydb/drey/bolt"
)

func init() {
	Register(Kind{
		Name: "drey-bolt", Module: "github.com/dreydb/drey", Settings: "through package bolt, as bbolt is used",
		Role: result.Variant, Default: []string{"point"}, Buckets: true, Open: openDreyBolt,
	})
}

type dreyBoltStore struct {
	boltAPI[*bolt.Tx, *bolt.Bucket, *bolt.Cursor]
	db   *bolt.DB
	path string
	opts bolt.Options
}

func openDreyBolt(c Config) (Store, error) {
	s := &dreyBoltStore{path: filepath.Join(c.Dir, "bolt.db"), opts: bolt.Options{NoSync: c.Unsynced}}
	_, statErr := os.Stat(s.path)
	if err := s.open(); err != nil || statErr == nil {
		return s, err
	}
	err := s.db.Update(func(tx *bolt.Tx) error {
		_, err := tx.CreateBucket(boltBucket)
		return err
	})
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *dreyBoltStore) open() error {
	db, err := bolt.Open(s.path, 0o600, &s.opts)
	if err == nil {
		s.db, s.runner = db, db
	}
	return err
}

func (s *dreyBoltStore) Get(key []byte, visit func([]byte)) error {
	return s.db.View(func(tx *bolt.Tx) error {
		if value := tx.Bucket(boltBucket).Get(key); value != nil {
			visit(value)
		}
		return nil
	})
}

func (s *dreyBoltStore) Scan(start []byte, limit int, visit func(key, value []byte)) error {
	return s.db.View(func(tx *bolt.Tx) error {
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

func (s *dreyBoltStore) Put(key, value []byte) error {
	return s.db.Update(func(tx *bolt.Tx) error { return s.bucket(tx).Put(key, value) })
}

func (s *dreyBoltStore) Modify(key []byte, change func([]byte) []byte) error {
	return s.update(func(b *bolt.Bucket) error { return b.Put(key, change(b.Get(key))) })
}

// Settle does what the drey compact command does.
func (s *dreyBoltStore) Settle() error {
	if err := s.Close(); err != nil {
		return err
	}
	db, err := drey.Open(s.path, nil)
	if err != nil {
		return err
	}
	return errors.Join(db.Compact(context.Background()), db.Close(), s.open())
}
