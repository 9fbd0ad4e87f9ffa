package boltapi

import (
	"context"
	"encoding/binary"
	"errors"
	"flag"
	"path/filepath"
	"slices"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/bench/internal/data"
	"github.com/dreydb/drey/bolt"
)

var (
	boltKeys       = flag.Int("bolt.keys", 100_000, "keys in the stores of BenchmarkBolt")
	boltValueBytes = flag.Int("bolt.value", 128, "size of their values")
)

var boltBucket = []byte("key")

// boltRow is one operation, written out for each package so that the compiler treats it as
// it would a program's own. It returns how many rows it has seen.
type boltRow struct {
	name  string
	rows  func(keys int) int // that it must see
	bbolt func(b *bbolt.Bucket, key []byte) int
	drey  func(b *bolt.Bucket, key []byte) int
}

const boltSeekRows = 100

// saw touches a row's value.
func saw(value []byte) int { return int(value[0]) }

var boltRows = []boltRow{
	{
		"seek", func(int) int { return 1 },
		func(b *bbolt.Bucket, key []byte) int { _, v := b.Cursor().Seek(key); return saw(v) },
		func(b *bolt.Bucket, key []byte) int { _, v := b.Cursor().Seek(key); return saw(v) },
	},
	{
		// No key is this short, so no lookup can stand in for the seek.
		"seek-absent", func(int) int { return 1 },
		func(b *bbolt.Bucket, key []byte) int { _, v := b.Cursor().Seek(key[:len(key)-1]); return saw(v) },
		func(b *bolt.Bucket, key []byte) int { _, v := b.Cursor().Seek(key[:len(key)-1]); return saw(v) },
	},
	{
		"seek100", func(int) int { return boltSeekRows },
		func(b *bbolt.Bucket, key []byte) (n int) {
			c := b.Cursor()
			for k, v := c.Seek(key); k != nil && n < boltSeekRows; k, v = c.Next() {
				n += saw(v)
			}
			return n
		},
		func(b *bolt.Bucket, key []byte) (n int) {
			c := b.Cursor()
			for k, v := c.Seek(key); k != nil && n < boltSeekRows; k, v = c.Next() {
				n += saw(v)
			}
			return n
		},
	},
	{
		"scan", func(keys int) int { return keys },
		func(b *bbolt.Bucket, _ []byte) (n int) {
			c := b.Cursor()
			for k, v := c.First(); k != nil; k, v = c.Next() {
				n += saw(v)
			}
			return n
		},
		func(b *bolt.Bucket, _ []byte) (n int) {
			c := b.Cursor()
			for k, v := c.First(); k != nil; k, v = c.Next() {
				n += saw(v)
			}
			return n
		},
	},
	{
		"foreach", func(keys int) int { return keys },
		func(b *bbolt.Bucket, _ []byte) (n int) {
			_ = b.ForEach(func(_, v []byte) error { n += saw(v); return nil })
			return n
		},
		func(b *bolt.Bucket, _ []byte) (n int) {
			_ = b.ForEach(func(_, v []byte) error { n += saw(v); return nil })
			return n
		},
	},
	{
		"size", func(int) int { return 1 },
		func(b *bbolt.Bucket, _ []byte) int { return int(min(b.Tx().Size(), 1)) },
		func(b *bolt.Bucket, _ []byte) int { return int(min(b.Tx().Size(), 1)) },
	},
}

// BenchmarkBolt sets package bolt against bbolt, both settled. Each row runs with a transaction
// for each operation, and with one for all. Its names suit benchstat -col /store.
func BenchmarkBolt(b *testing.B) {
	count := *boltKeys
	for _, shape := range []struct {
		name string
		key  func(dst []byte, id int) []byte
	}{
		{"random", func(dst []byte, id int) []byte { // in order, with little in common
			scattered := uint64(id) * 0x9E3779B97F4A7C15
			dst = binary.BigEndian.AppendUint64(dst, uint64(id)*(^uint64(0)/uint64(count))+scattered>>40)
			return binary.BigEndian.AppendUint64(dst, scattered)
		}},
		{"etcd", func(dst []byte, id int) []byte { // its revisions
			return append(binary.BigEndian.AppendUint64(dst, uint64(id)), "_\x00\x00\x00\x00\x00\x00\x00\x00"...)
		}},
	} {
		b.Run(shape.name, func(b *testing.B) {
			rival, own := settledBoltPair(b, count, shape.key)
			var key []byte
			id := 0
			nextKey := func() []byte {
				const stride = 1_000_003 // a prime
				id = (id + stride) % (count - boltSeekRows)
				key = shape.key(key[:0], id)
				return key
			}
			for _, row := range boltRows {
				want := row.rows(count)
				compare := func(b *testing.B, got int) {
					if got != want {
						b.Fatalf("saw %d rows of %d", got, want)
					}
				}
				b.Run(row.name+"/own-tx/store=bbolt", func(b *testing.B) {
					for b.Loop() {
						_ = rival.View(func(tx *bbolt.Tx) error { compare(b, row.bbolt(tx.Bucket(boltBucket), nextKey())); return nil })
					}
				})
				b.Run(row.name+"/own-tx/store=drey", func(b *testing.B) {
					for b.Loop() {
						_ = own.View(func(tx *bolt.Tx) error { compare(b, row.drey(tx.Bucket(boltBucket), nextKey())); return nil })
					}
				})
				if want == count || row.name == "size" { // The transaction makes no difference, or all of it.
					continue
				}
				b.Run(row.name+"/one-tx/store=bbolt", func(b *testing.B) {
					_ = rival.View(func(tx *bbolt.Tx) error {
						for bucket := tx.Bucket(boltBucket); b.Loop(); {
							compare(b, row.bbolt(bucket, nextKey()))
						}
						return nil
					})
				})
				b.Run(row.name+"/one-tx/store=drey", func(b *testing.B) {
					_ = own.View(func(tx *bolt.Tx) error {
						for bucket := tx.Bucket(boltBucket); b.Loop(); {
							compare(b, row.drey(bucket, nextKey()))
						}
						return nil
					})
				})
			}
		})
	}
}

// settledBoltPair returns two databases with the same rows, whose values start with a 1. They
// are in their best shape for reading, and have been read once.
func settledBoltPair(b *testing.B, count int, key func([]byte, int) []byte) (*bbolt.DB, *bolt.DB) {
	must := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	values := data.NewValues(1, *boltValueBytes)
	fill := func(put func(key, value []byte) error) (err error) {
		for id := 0; id < count && err == nil; id++ {
			err = put(key(nil, id), append([]byte{1}, values.At(id, 0)[1:]...))
		}
		return err
	}
	rival, err := bbolt.Open(filepath.Join(b.TempDir(), "bbolt.db"), 0o600, nil)
	must(err)
	must(rival.Update(func(tx *bbolt.Tx) error {
		bucket, err := tx.CreateBucket(boltBucket)
		must(err)
		bucket.FillPercent = 1
		return fill(bucket.Put)
	}))
	path := b.TempDir()
	store, err := drey.Open(path, nil)
	must(err)
	must(store.Update(func(tx drey.Tx) error {
		bucket, err := tx.CreateBucket(string(boltBucket))
		must(err)
		return fill(bucket.Put)
	}))
	must(errors.Join(store.Compact(context.Background()), store.Close()))
	own, err := bolt.Open(path, 0o600, nil)
	must(err)
	b.Cleanup(func() { must(errors.Join(rival.Close(), own.Close())) })

	scan := boltRows[slices.IndexFunc(boltRows, func(row boltRow) bool { return row.name == "scan" })]
	must(rival.View(func(tx *bbolt.Tx) error { scan.bbolt(tx.Bucket(boltBucket), nil); return nil }))
	must(own.View(func(tx *bolt.Tx) error { scan.drey(tx.Bucket(boltBucket), nil); return nil }))
	return rival, own
}
