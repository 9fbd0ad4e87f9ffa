package store

import (
	"errors"

	"go.etcd.io/bbolt"

	"github.com/dreydb/drey"
)

// Nester is a store with buckets inside buckets. Each method is one transaction
// on the children of one parent bucket.
type Nester interface {
	// AddChildren makes the parent if need be, and a child of each name that holds rows.
	AddChildren(names []string, rows func(index int) []Op) error
	// WalkChildren lists the children in order, opens each and visits its rows.
	// It visits nothing if there is no parent.
	WalkChildren(visit func(child, key, value []byte)) error
	// DeleteParent removes the parent and all that is in it.
	DeleteParent() error
}

const parentName = "parent"

func putAll(b Putter, rows []Op) error {
	for _, row := range rows {
		if err := b.Put(row.Key, row.Value); err != nil {
			return err
		}
	}
	return nil
}

// addChildren does AddChildren inside a transaction that has the parent's create.
func addChildren[B Putter](create func(name string) (B, error), names []string, rows func(int) []Op) error {
	for i, name := range names {
		child, err := create(name)
		if err != nil {
			return err
		}
		if err := putAll(child, rows(i)); err != nil {
			return err
		}
	}
	return nil
}

func (s *dreyStore) AddChildren(names []string, rows func(int) []Op) error {
	return s.db.Update(func(tx drey.Tx) error {
		parent, err := tx.CreateBucket(parentName)
		if err != nil {
			return err
		}
		return addChildren(parent.CreateBucket, names, rows)
	})
}

func (s *dreyStore) WalkChildren(visit func(child, key, value []byte)) error {
	return s.db.View(func(tx drey.Tx) error {
		parent, err := tx.Bucket(parentName)
		if errors.Is(err, drey.ErrBucketNotFound) {
			return nil
		}
		if err != nil {
			return err
		}
		children := parent.Buckets()
		for found := children.First(); found; found = children.Next() {
			name := children.Key()
			child, err := parent.Bucket(string(name))
			if err != nil {
				return err
			}
			for key, value := range child.Scan(drey.Range{}) {
				visit(name, key, value)
			}
		}
		return nil
	})
}

func (s *dreyStore) DeleteParent() error {
	return s.db.Update(func(tx drey.Tx) error { return tx.DeleteBucket(parentName) })
}

func (s *boltStore) AddChildren(names []string, rows func(int) []Op) error {
	return s.db.Update(func(tx *bbolt.Tx) error {
		parent, err := tx.CreateBucketIfNotExists([]byte(parentName))
		if err != nil {
			return err
		}
		create := func(name string) (*bbolt.Bucket, error) { return parent.CreateBucket([]byte(name)) }
		return addChildren(create, names, rows)
	})
}

func (s *boltStore) WalkChildren(visit func(child, key, value []byte)) error {
	return s.db.View(func(tx *bbolt.Tx) error {
		parent := tx.Bucket([]byte(parentName))
		if parent == nil {
			return nil
		}
		return parent.ForEachBucket(func(name []byte) error {
			rows := parent.Bucket(name).Cursor()
			for key, value := rows.First(); key != nil; key, value = rows.Next() {
				visit(name, key, value)
			}
			return nil
		})
	})
}

func (s *boltStore) DeleteParent() error {
	return s.db.Update(func(tx *bbolt.Tx) error { return tx.DeleteBucket([]byte(parentName)) })
}
