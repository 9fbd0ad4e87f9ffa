package bolt_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/dreydb/drey/bolt"
	"github.com/dreydb/drey/internal/storetest"
)

// A modelRow has a nil value if it is a bucket.
type modelRow struct {
	key   string
	value []byte
}

// A modelBucket is sorted.
type modelBucket []modelRow

func (m modelBucket) find(key string) (int, bool) {
	return slices.BinarySearchFunc(m, key, func(r modelRow, key string) int { return strings.Compare(r.key, key) })
}

// A walker is a cursor, and the key that it should be on, or "" if it needs a Seek.
type walker struct {
	*bolt.Cursor
	bucket int
	at     string
}

// A walk does random things to three neighbouring buckets, and the same to their models.
type walk struct {
	*testing.T
	random    *rand.Rand
	models    [3]modelBucket
	valueSize int
	walkers   [4]walker
}

func (w *walk) key() string { return fmt.Sprintf("a/long/prefix/%04d", w.random.IntN(1500)) }

func (w *walk) change(tx *bolt.Tx, bucket int, key string) {
	b, err := tx.CreateBucketIfNotExists([]byte{byte(bucket)})
	must(w, err)
	model := &w.models[bucket]
	i, exists := model.find(key)
	row := modelRow{key, storetest.Noise(w.random.Int(), w.random.IntN(w.valueSize))}
	switch n := w.random.IntN(300); {
	case exists && (*model)[i].value == nil:
		return
	case exists && n < 100:
		must(w, b.Delete([]byte(key)))
		*model = slices.Delete(*model, i, i+1)
		return
	case !exists && bucket == 1 && n < 4:
		row.value = nil
		must(w, storetest.ErrorOf(b.CreateBucket([]byte(key))))
	default:
		if n == 299 {
			row.value = make([]byte, 5000) // which lies in a value file
		}
		row.value = append([]byte{}, row.value...)
		must(w, b.Put([]byte(key), row.value))
	}
	if exists {
		(*model)[i] = row
	} else {
		*model = slices.Insert(*model, i, row)
	}
}

func (w *walk) expectRow(c *walker, index int, key, value []byte) {
	var want modelRow
	if model := w.models[c.bucket]; index >= 0 && index < len(model) {
		want = model[index]
	}
	if string(key) != want.key || !bytes.Equal(value, want.value) || (value == nil) != (want.value == nil) {
		w.Fatalf("in bucket %d from %q: got %q with %d bytes, want %q with %d", c.bucket, c.at, key, len(value), want.key, len(want.value))
	}
	c.at = want.key
}

func (w *walk) move(tx *bolt.Tx) {
	c := &w.walkers[w.random.IntN(storetest.OneOf(w.random, 1, len(w.walkers)))]
	n := w.random.IntN(10)
	if c.Cursor == nil || n == 0 {
		bucket := w.random.IntN(len(w.models))
		*c = walker{Cursor: tx.Bucket([]byte{byte(bucket)}).Cursor(), bucket: bucket}
	}
	switch model := w.models[c.bucket]; {
	case c.at == "" || n == 1:
		for range storetest.OneOf(w.random, 1, 1, 6) { // Several that find their key become lookups.
			sought := storetest.OneOf(w.random, w.key(), model[w.random.IntN(len(model))].key)
			i, _ := model.find(sought)
			key, value := c.Seek([]byte(sought))
			w.expectRow(c, i, key, value)
		}
	case n == 2:
		i, _ := model.find(c.at)
		key, value := c.Prev()
		w.expectRow(c, i-1, key, value)
	case n == 3 && tx.Writable():
		i, _ := model.find(c.at)
		w.change(tx, c.bucket, model[min(i+w.random.IntN(4), len(model)-1)].key)
	default:
		for left := w.random.IntN(storetest.OneOf(w.random, 3, 300)); left >= 0 && c.at != ""; left-- {
			i, _ := model.find(c.at + "\x00")
			key, value := c.Next()
			w.expectRow(c, i, key, value)
		}
	}
}

func (w *walk) roam(tx *bolt.Tx) error {
	clear(w.walkers[:])
	for range 60 {
		w.move(tx)
	}
	c, i := walker{bucket: w.random.IntN(len(w.models))}, 0
	err := tx.Bucket([]byte{byte(c.bucket)}).ForEach(func(key, value []byte) error {
		w.expectRow(&c, i, key, value)
		i++
		return nil
	})
	expect(w, i, len(w.models[c.bucket]))
	return err
}

// Cursors share their transaction's iterators, and read rows straight off a block.
func TestCursorsSideBySide(t *testing.T) {
	for _, valueSize := range []int{8, 200, 1500} { // Keys share prefixes, are whole, and are few to a block.
		w := &walk{T: t, random: rand.New(rand.NewPCG(1, uint64(valueSize))), valueSize: valueSize}
		db := open(t, newPath(t), &bolt.Options{NoSync: true})
		must(t, db.Update(func(tx *bolt.Tx) error {
			for i := range 3000 {
				w.change(tx, i%len(w.models), w.key())
			}
			return nil
		}))
		for round := range 6 {
			if round%3 == 1 {
				must(t, db.Settle())
			}
			must(t, errors.Join(db.View(w.roam), db.View(w.roam), db.Update(w.roam)))
		}
	}
}

func settled(t *testing.T, rows []string) *bolt.DB {
	db := filled(t, rows...)
	must(t, db.Settle())
	return db
}

func TestGoroutinesMayScanOneReader(t *testing.T) {
	rows := numberedRows(1000, "bar")
	db := settled(t, rows)
	must(t, db.View(func(tx *bolt.Tx) error {
		var group sync.WaitGroup
		for range 4 {
			group.Go(func() {
				for range 5 {
					var got []string
					expect(t, tx.Bucket(widgets).ForEach(func(key, value []byte) error {
						got = append(got, string(key)+"="+string(value))
						return nil
					}), nil)
					expect(t, slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(rows))), true)
				}
			})
		}
		group.Wait()
		return nil
	}))
}

func TestACursorInMidScan(t *testing.T) {
	db := settled(t, numberedRows(10, "bar"))
	tx, err := db.Begin(true)
	must(t, err)
	c := tx.Bucket(widgets).Cursor()
	c.First()
	c.Next()
	c.Next()
	must(t, c.Delete())
	expect(t, tx.Bucket(widgets).Get([]byte("foo_2")) == nil, true)
	must(t, tx.Rollback())

	tx, err = db.Begin(false)
	must(t, err)
	c = tx.Bucket(widgets).Cursor()
	c.First()
	c.Next()
	must(t, tx.Rollback())
	expect(t, c.Delete(), bolt.ErrTxClosed)
	defer func() { expect(t, fmt.Sprint(recover()), "assertion failed: tx closed") }()
	c.Next()
}

func TestCursorsAllocateNothingButThemselves(t *testing.T) {
	db, key := settled(t, numberedRows(1000, strings.Repeat("x", 100))), []byte("foo_5")
	must(t, db.View(func(tx *bolt.Tx) error {
		b := tx.Bucket(widgets)
		storetest.WantAtMost(t, "allocations", int(testing.AllocsPerRun(20, func() {
			c := b.Cursor()
			c.Seek(key)
			for range 100 {
				c.Next()
			}
		})), 1)
		return nil
	}))
}
