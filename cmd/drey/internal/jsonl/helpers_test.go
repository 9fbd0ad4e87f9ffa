package jsonl

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/cmd/drey/internal/keyset"
	"github.com/dreydb/drey/internal/cli"
)

// now lies between two milliseconds, as a real clock does.
var now = time.Date(2026, 1, 1, 0, 0, 0, 123456, time.UTC)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// begin returns a transaction on an empty store.
func begin(t *testing.T) drey.Tx {
	_, tx := beginIn(t)
	return tx
}

func beginIn(t *testing.T) (*drey.DB, drey.Tx) {
	db, err := drey.Open("", &drey.Options{InMemory: true, Now: func() time.Time { return now }})
	must(t, err)
	tx, err := db.Begin(drey.Write)
	must(t, err)
	t.Cleanup(func() {
		tx.Rollback()
		must(t, db.Close())
	})
	return db, tx
}

// noKeys returns an empty set. No test here has so many keys that it needs a folder.
func noKeys() *keyset.Set { return keyset.New("") }

func load(t *testing.T, from io.Reader) (drey.Tx, error) {
	return loadWith(t, from, ImportOptions{Started: now})
}

func loadWith(t *testing.T, from io.Reader, options ImportOptions) (drey.Tx, error) {
	tx := begin(t)
	_, err := Import(tx.Root(), cli.NewTextReader(from), noKeys(), options)
	return tx, err
}

func export(t *testing.T, tx drey.Tx) []byte {
	var text bytes.Buffer
	out := bufio.NewWriter(&text)
	_, err := Export(out, tx, tx.Root())
	must(t, err)
	must(t, out.Flush())
	return text.Bytes()
}

// contents lists all that a bucket holds, with no help from the exporter.
func contents(t *testing.T, bucket drey.Bucket, path string) (list []string) {
	sequence, err := bucket.Sequence()
	must(t, err)
	if sequence > 0 {
		list = append(list, fmt.Sprintf("%s#%d", path, sequence))
	}
	for key, value := range bucket.Scan(drey.Range{}) {
		entry := fmt.Sprintf("%s%s=%s", path, key, value)
		expiry, err := bucket.Expiry(key)
		must(t, err)
		if !expiry.IsZero() {
			entry += fmt.Sprintf("@%d", expiry.UnixMilli())
		}
		list = append(list, entry)
	}
	for names := bucket.Buckets(); names.Next(); {
		child, err := bucket.Bucket(string(names.Key()))
		must(t, err)
		inner := fmt.Sprintf("%s<%s>", path, names.Key())
		list = append(append(list, inner), contents(t, child, inner)...)
	}
	return list
}

func holds(t *testing.T, tx drey.Tx, want ...string) {
	t.Helper()
	if got := contents(t, tx.Root(), ""); !slices.Equal(got, want) {
		t.Fatalf("the store holds %.200q, want %.200q", got, want)
	}
}

func survivesRoundTrip(t *testing.T, tx drey.Tx) {
	t.Helper()
	copied, err := load(t, bytes.NewReader(export(t, tx)))
	must(t, err)
	holds(t, copied, contents(t, tx.Root(), "")...)
}
