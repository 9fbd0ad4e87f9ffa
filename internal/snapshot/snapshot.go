// Package snapshot reads the whole store as it was at one moment.
//
// A Snapshot is plain data: the places where rows lie, in order of age. It pins
// nothing, so whoever makes one keeps its files from being removed for as long as
// it is used. Cursors, watchers, backups and checks all read through one.
package snapshot

import (
	"bytes"

	"github.com/dreydb/drey/internal/blob"
	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/memtable"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/tree"
)

// Snapshot lists its sources from the newest to the oldest. Any may be empty.
type Snapshot struct {
	// Uncommitted and Spilled are what a transaction has written itself.
	Uncommitted memtable.Snapshot
	Spilled     []*tree.Run

	Active, Frozen memtable.Snapshot
	Runs           []*tree.Run

	Values *blob.Set
	// Now is when expiry is judged, in Unix milliseconds.
	Now int64
	// Commits has the version of its last commit.
	Commits manifest.Commits
	History manifest.History
}

// Rows resets rows to a span of the snapshot. It returns how many of Runs have
// anything there.
func (s *Snapshot) Rows(rows *tree.Merged, span row.Span, access table.Access) (runs int) {
	rows.Reset(span)
	rows.AddMemtable(s.Uncommitted, access)
	rows.AddRuns(s.Spilled, access)
	rows.AddMemtable(s.Active, access)
	rows.AddMemtable(s.Frozen, access)
	newer := rows.Sources()
	rows.AddRuns(s.Runs, access)
	return rows.Sources() - newer
}

// Expiring reports whether any committed row may have an expiry.
func (s *Snapshot) Expiring() bool {
	return s.Active.Expiring || s.Frozen.Expiring || tree.New(s.Runs...).Expiring
}

// Memtables returns just the committed rows that are not yet in a table.
func (s *Snapshot) Memtables() *Snapshot {
	return &Snapshot{Active: s.Active, Frozen: s.Frozen, Values: s.Values, Now: s.Now}
}

// Each visits the live rows of a span in order, until visit returns false. A
// row is valid during its call.
func (s *Snapshot) Each(span row.Span, access table.Access, visit func(*row.Row) bool) error {
	var rows tree.Merged
	s.Rows(&rows, span, access)
	for r := rows.SeekGE(nil); r != nil; r = rows.Next() {
		if r.Live(s.Now) && !visit(r) {
			break
		}
	}
	return rows.Err()
}

// Get returns a copy of key's value, which is nil only if there is none. It
// seeks in every source, so it is for rare reads.
func (s *Snapshot) Get(key []byte, access table.Access) (value []byte, err error) {
	readErr := s.Each(row.Point(key), access, func(r *row.Row) bool {
		value, err = s.Value(r)
		return false
	})
	if readErr != nil {
		return nil, readErr
	}
	return value, err
}

// Value returns a copy of a live row's value. A large one is verified afresh, and
// one that is too large to hold gives blob.ErrValueSize.
func (s *Snapshot) Value(r *row.Row) ([]byte, error) {
	if r.Kind.IsPacked() {
		return r.Value(new(row.Arena))
	}
	if !r.Kind.IsPointer() {
		return bytes.Clone(r.Body()), nil
	}
	file, pointer, err := s.Values.Resolve(r.Body())
	if err != nil {
		return nil, err
	}
	return file.ReadCopy(pointer)
}

// Child returns the bucket that has a name within its parent, or 0.
func (s *Snapshot) Child(parent catalog.Bucket, name string) (catalog.Bucket, error) {
	stored, err := s.Get(parent.ChildKey(name), table.Lazy)
	if stored == nil {
		return 0, err
	}
	return catalog.Parse(stored)
}

// VerifyMemory fails with memtable.ErrAltered if a row in memory has changed.
// Only after it can a seek be trusted to pass over no row.
func (s *Snapshot) VerifyMemory() error {
	for _, rows := range []memtable.Snapshot{s.Uncommitted, s.Active, s.Frozen} {
		one := Snapshot{Active: rows}
		if err := one.Each(row.All, table.Strict, func(*row.Row) bool { return true }); err != nil {
			return err
		}
	}
	return nil
}
