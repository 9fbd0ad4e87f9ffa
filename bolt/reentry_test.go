package bolt_test

import (
	"io"
	"log"
	"strings"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/bolt"
	"github.com/dreydb/drey/internal/storetest"
)

type writerFunc func()

func (f writerFunc) Write(data []byte) (int, error) {
	f()
	return len(data), nil
}

func TestTheProgramsCodeMayUseTheTransactionThatRunsIt(t *testing.T) {
	db := filled(t, "a=1", "b="+strings.Repeat("x", 200_000))
	for _, run := range []func(func(*bolt.Tx) error) error{db.View, db.Update} {
		for name, call := range map[string]func(tx *bolt.Tx, use func()) error{
			"WriteTo": func(tx *bolt.Tx, use func()) error { return tx.Copy(writerFunc(use)) },
			"Tx.ForEach": func(tx *bolt.Tx, use func()) error {
				return tx.ForEach(func([]byte, *bolt.Bucket) error { use(); return nil })
			},
			"ForEach": func(tx *bolt.Tx, use func()) error {
				return tx.Bucket(widgets).ForEach(func(_, _ []byte) error { use(); return nil })
			},
		} {
			uses := 0
			must(t, storetest.Receive(t, storetest.InBackground(func() error {
				return run(func(tx *bolt.Tx) error {
					return call(tx, func() {
						uses++
						_, first := tx.Bucket(widgets).Cursor().First()
						expect(t, string(first)+string(tx.Bucket(widgets).Get([]byte("a"))), "11")
						expect(t, tx.Size() > 0 && tx.ID() > 0 && tx.Stats().CursorCount > 0, true)
						expect(t, tx.Copy(io.Discard), nil)
					})
				})
			})))
			storetest.WantAtLeast(t, "calls by "+name, uses, 1)
		}
	}
}

func TestEndingATransactionFailsItsCopy(t *testing.T) {
	db := filled(t, "a="+strings.Repeat("x", 200_000))
	for _, writable := range []bool{false, true} {
		for last := range 3 {
			tx, err := db.Begin(writable)
			must(t, err)
			writes := 0
			expect(t, tx.Copy(writerFunc(func() {
				if writes++; writes > last {
					must(t, tx.Rollback())
				}
			})), bolt.ErrTxClosed)
		}
	}
}

func TestTheLoggerMayUseTheDatabase(t *testing.T) {
	broken := damaged(t, "value-1000")
	path := broken.Path()
	must(t, broken.Close())
	var db *bolt.DB
	refusals := make(chan error, 1)
	db = open(t, path, &bolt.Options{Logger: &bolt.DefaultLogger{Logger: log.New(writerFunc(func() {
		if db != nil {
			refusals <- db.Update(put("a=1"))
		}
	}), "", 0)}})

	// Drey logs some failures while it holds the lock on writing.
	must(t, db.Update(func(*bolt.Tx) error { db.LogAsDrey("a warning"); return nil }))
	must(t, storetest.Receive(t, refusals))

	tx, err := db.Begin(true)
	must(t, err)
	tx.Bucket(widgets).Get([]byte("key-1000"))
	expectIs(t, tx.Rollback(), drey.ErrCorrupt)
	expectIs(t, storetest.Receive(t, refusals), drey.ErrCorrupt)
}
