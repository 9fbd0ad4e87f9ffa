package bbolt_test

import (
	"path/filepath"
	"testing"

	"go.etcd.io/bbolt"
)

// Importing package bolt here would hide the fault.
func TestANewCursorAllocatesNothing(t *testing.T) {
	db, err := bbolt.Open(filepath.Join(t.TempDir(), "db"), 0o600, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	err = db.Update(func(tx *bbolt.Tx) error {
		b, err := tx.CreateBucket([]byte("empty"))
		if err != nil {
			return err
		}
		if n := testing.AllocsPerRun(10, func() { b.Cursor().Next() }); n != 0 {
			t.Errorf("it made %v allocations", n)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
