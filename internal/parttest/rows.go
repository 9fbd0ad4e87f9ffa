package parttest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/memtable"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/snapshot"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/tree"
	"github.com/dreydb/drey/internal/version"
)

// Large is a value that goes to a value file.
var Large = strings.Repeat("large", 40)

// Key returns the row's key for a key of the root bucket.
func Key(key string) []byte { return append(catalog.Root.Append(nil), key...) }

// Rows is [RowsIn] the root bucket.
func Rows(writes string) []byte { return RowsIn(catalog.Root, writes) }

// RowsIn encodes writes that are parted by spaces: "a=1" puts a key, "a" deletes
// one, and "a..c" deletes a range.
func RowsIn(bucket catalog.Bucket, writes string) (batch []byte) {
	in := func(key string) []byte { return append(bucket.Append(nil), key...) }
	for write := range strings.FieldsSeq(writes) {
		r := row.Row{Key: in(write), Kind: row.Tombstone}
		if key, value, ok := strings.Cut(write, "="); ok {
			r = row.Row{Key: in(key), Payload: []byte(value)}
		} else if start, end, ok := strings.Cut(write, ".."); ok {
			r = row.Row{Key: in(start), Payload: in(end), Kind: row.RangeDelete}
		}
		batch = r.Append(batch)
	}
	return batch
}

// Numbered returns the writes that give a value to the keys from k00000 on.
func Numbered(count int, value string) string {
	writes := make([]string, count)
	for i := range writes {
		writes[i] = fmt.Sprintf("k%05d=%s", i, value)
	}
	return strings.Join(writes, " ")
}

// NewBucket encodes the catalog's rows for a bucket.
func NewBucket(parent catalog.Bucket, name string, bucket catalog.Bucket) []byte {
	batch := row.Append(nil, row.Inline, parent.ChildKey(name), bucket.Append(nil), row.Never)
	return row.Append(batch, row.Inline, bucket.ParentKey(), parent.Append(nil), row.Never)
}

// Memtable returns a memtable that holds batches.
func Memtable(batches ...[]byte) memtable.Snapshot {
	rows := memtable.New(0, 0)
	for _, batch := range batches {
		rows.Apply(batch)
	}
	return rows.Snapshot()
}

// Alter changes the value of a key in memory, as a careless borrower would.
func Alter(t *testing.T, rows memtable.Snapshot, key string) {
	t.Helper()
	var found row.Row
	Equal(t, "the row is there", rows.Get(Key(key), row.Hash(0, Key(key)), &found), true)
	found.Payload[0]++
}

// Write makes the files of a run that holds batches, and returns the edit that adds it.
func (s *Store) Write(batches ...[]byte) version.Edit {
	s.t.Helper()
	from := snapshot.Snapshot{Active: Memtable(batches...)}
	rewrite := tree.Rewrite{Rows: new(tree.Merged), Older: s.Current().Tree().Runs}
	from.Rows(rewrite.Rows, row.All, table.Strict)
	config := tree.Config{Dir: s.Dir, Values: &s.Values.Files, Sizes: Sizes}
	out, err := config.Write(s.t.Context(), rewrite)
	Must(s.t, err)
	return version.Edit{Cause: version.Flush, NewRuns: []*tree.Run{&out.Run}, NewValues: out.Values}
}

// Add puts a run with writes to the root bucket on top of the store.
func (s *Store) Add(writes string) {
	s.t.Helper()
	Must(s.t, s.Apply(s.Write(Rows(writes))))
}

// Snapshot returns the store's runs.
func (s *Store) Snapshot() *snapshot.Snapshot {
	return &snapshot.Snapshot{Runs: s.Current().Tree().Runs, Values: &s.Values.Files}
}

// Contents is [Read] for the store's runs.
func (s *Store) Contents() string {
	s.t.Helper()
	return Read(s.t, s.Snapshot())
}

// Read returns the live keys of the root bucket, in the form that [Rows] takes.
func Read(t *testing.T, from *snapshot.Snapshot) string {
	t.Helper()
	var writes []string
	Must(t, from.Each(catalog.Root.Whole(), table.Strict, func(r *row.Row) bool {
		value, err := from.Value(r)
		Must(t, err)
		writes = append(writes, fmt.Sprintf("%s=%s", r.Key[catalog.Root.Size():], value))
		return true
	}))
	return strings.Join(writes, " ")
}
