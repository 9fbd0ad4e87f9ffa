package storetest

import (
	"bytes"
	"context"
	"io"

	"github.com/dreydb/drey"
)

// Stage stages a value, which must succeed.
func Stage(t Tester, db *drey.DB, value []byte) *drey.Staged {
	t.Helper()
	return Need(db.Stage(context.Background(), bytes.NewReader(value)))(t)
}

// PutStaged stages a value, and commits it in the root bucket.
func (s *Store) PutStaged(key string, value []byte) {
	s.T.Helper()
	staged := Stage(s.T, s.DB, value)
	s.MustUpdate(func(tx drey.Tx) { Must(s.T, tx.PutStaged([]byte(key), staged)) })
}

// ReadAll returns a value of any size, through its Reader.
func ReadAll(b drey.Bucket, key []byte) ([]byte, error) {
	r, err := b.Reader(key)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}

// WantStreamed checks a value of any size in the root bucket.
func WantStreamed(t Tester, db *drey.DB, key string, want []byte) {
	t.Helper()
	Must(t, db.View(func(tx drey.Tx) error {
		got, err := ReadAll(tx.Root(), []byte(key))
		if err == nil && !bytes.Equal(got, want) {
			t.Fatalf("key %q has %d bytes, %.20q, want %d, %.20q", key, len(got), got, len(want), want)
		}
		return err
	}))
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

// Zeros returns a reader of so many zero bytes.
func Zeros(size int64) io.Reader { return io.LimitReader(zeros{}, size) }

// PutHuge gives the closed store in dir a value that is really over 1 GiB, for a test
// that cannot tune the limit. It is compressed zeros, so it takes little disk.
func PutHuge(t Tester, dir, bucket, key string) {
	t.Helper()
	db := Need(drey.Open(dir, &drey.Options{Compression: drey.FastCompression}))(t)
	staged := Need(db.Stage(context.Background(), Zeros(1<<30+1)))(t)
	Must(t, db.Update(func(tx drey.Tx) error { return CreatePath(t, tx, bucket).PutStaged([]byte(key), staged) }))
	Must(t, db.Close())
}
