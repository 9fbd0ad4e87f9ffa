package bolt_test

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/bolt"
	berrors "github.com/dreydb/drey/bolt/errors"
)

// damaged returns a database with a bit flipped where its table holds marker.
func damaged(t *testing.T, marker string) *bolt.DB {
	t.Helper()
	var rows []string
	for i := range 2000 {
		rows = append(rows, fmt.Sprintf("key-%04d=value-%04[1]d%s", i, strings.Repeat(".", 50)))
	}
	db := filled(t, rows...)
	path := db.Path()
	must(t, db.Close())
	tables, err := filepath.Glob(filepath.Join(path, "*.table"))
	must(t, err)
	table, err := os.ReadFile(tables[0])
	must(t, err)
	table[bytes.Index(table, []byte(marker))] ^= 1
	must(t, os.WriteFile(tables[0], table, 0o600))
	return open(t, path, nil)
}

func TestAFailedReadIsNotMissed(t *testing.T) {
	get := func(tx *bolt.Tx) error {
		expect(t, tx.Bucket(widgets).Get([]byte("key-1000")) == nil, true)
		return nil
	}
	scan := func(tx *bolt.Tx) error {
		c := tx.Bucket(widgets).Cursor()
		for key, value := c.First(); key != nil; key, value = c.Next() {
			expect(t, value != nil, true)
		}
		return nil
	}
	for _, marker := range []string{"value-1000", "widgets"} { // a key's row, and the bucket's own
		db := damaged(t, marker)
		for _, read := range []func(*bolt.Tx) error{get, scan} {
			expectIs(t, db.View(read), drey.ErrCorrupt)
			expectIs(t, db.Update(read), drey.ErrCorrupt)
			expectIs(t, db.Batch(read), drey.ErrCorrupt)
		}
		tx, err := db.Begin(false)
		must(t, err)
		expectIs(t, <-tx.Check(), drey.ErrCorrupt)
		must(t, get(tx))
		expectIs(t, tx.Rollback(), drey.ErrCorrupt)

		_, err = db.Begin(false)
		expectIs(t, err, drey.ErrCorrupt)
		expectIs(t, db.Update(put("a=1")), drey.ErrCorrupt)
		must(t, db.View(func(*bolt.Tx) error { return nil }))
		expectIs(t, db.Close(), drey.ErrCorrupt)
	}
}

func TestAStopReachesTheWriterThatWaits(t *testing.T) {
	db := damaged(t, "value-1000")
	tx, err := db.Begin(true)
	must(t, err)
	tx.Bucket(widgets).Get([]byte("key-1000"))
	next := make(chan error)
	go func() { next <- db.Update(put("a=1")) }()
	time.Sleep(20 * time.Millisecond) // to let it queue; it must fail either way
	expectIs(t, tx.Rollback(), drey.ErrCorrupt)
	expectIs(t, <-next, drey.ErrCorrupt)
}

func TestAWriterThatMetDamageCannotCommit(t *testing.T) {
	db := damaged(t, "value-1000")
	tx, err := db.Begin(true)
	must(t, err)
	tx.Bucket(widgets).Get([]byte("key-1000"))
	expectIs(t, tx.Commit(), drey.ErrCorrupt)

	// Size reads the ends of the catalog.
	tx, err = damaged(t, "widgets").Begin(false)
	must(t, err)
	expect(t, tx.Size(), 0)
	expectIs(t, tx.Rollback(), drey.ErrCorrupt)

	must(t, db.Update(put("a=1")))
	db.StrictMode = true
	expectIs(t, db.Update(put("a=2")), drey.ErrCorrupt)
}

// A call that read the database would meet the damage.
func TestSizeAndMaxSizeReadNoKeys(t *testing.T) {
	db := damaged(t, "value-1000")
	size := sizeOf(t, db)
	db.MaxSize = int(size) + 1500
	must(t, db.Update(put("key-1000=replaced")))
	expectIs(t, db.Update(put("a="+strings.Repeat("x", 2000))), berrors.ErrMaxSizeReached)
	expectIs(t, db.View(func(tx *bolt.Tx) error { return tx.Copy(io.Discard) }), drey.ErrCorrupt)
}
