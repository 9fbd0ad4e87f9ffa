package watch

import (
	"bytes"
	"slices"

	"github.com/dreydb/drey/internal/fault"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/snapshot"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/tree"
)

// A reader goes through a report's changes. It finds each one ahead, so as to know
// which is the last, but reads a value only when its change is taken.
type reader struct {
	report *report
	// section is the one being read, or nil before the first. opened counts it.
	section *section
	opened  int

	// batch is the rest of a logged section, and decoded its current row.
	batch   []byte
	decoded row.Row
	// deletes and then rows, from first on, are the rest of any other section.
	deletes   row.Spans
	rows      *tree.Merged
	first     *row.Row
	exhausted bool

	// ahead is the next change, without its value. It has no kind at the end.
	ahead Change
	// put is the row of ahead, if that is a KeyPut.
	put *row.Row
	// largeBytes is the size of its value, if that is in a value file.
	largeBytes int64
	// err is a failure to find the next change.
	err error
}

// start finds the first change, unless that was done.
func (r *reader) start() {
	if r.section == nil {
		r.advance()
	}
}

func (r *reader) atEnd() bool { return r.ahead.Kind == 0 && r.err == nil }

// take returns the next change. The reader must not be at its end.
func (r *reader) take() (change Change, err error) {
	r.start()
	change, err = r.ahead, r.err
	if err == nil && change.Kind == KeyPut && change.Withheld == nil {
		err = fault.Guard(func() (err error) {
			change.Value, err = r.report.store.Value(r.put)
			return err
		})
	}
	if err != nil {
		return Change{}, err
	}
	r.advance()
	change.Last = r.atEnd()
	return change, nil
}

// takeAll returns the remaining changes and their size, or ErrLagged if they need
// more than room. It reads no large value that would not fit.
func (r *reader) takeAll(room int64) (changes []Change, size int64, err error) {
	for r.start(); !r.atEnd(); {
		if size+r.largeBytes > room {
			return nil, 0, ErrLagged
		}
		change, err := r.take()
		if err != nil {
			return nil, 0, err
		}
		changes, size = append(changes, change), size+change.bytes()
		if size > room {
			return nil, 0, ErrLagged
		}
	}
	return changes, size, nil
}

// advance finds the next change, or the end, or a failure.
func (r *reader) advance() {
	r.ahead, r.put, r.largeBytes = Change{}, nil, 0
	r.err = fault.Guard(func() error {
		for r.section == nil || !r.findInSection() {
			if r.rows != nil && r.rows.Err() != nil {
				return r.rows.Err()
			}
			if r.opened == len(r.report.sections) {
				break
			}
			r.open(&r.report.sections[r.opened])
		}
		return nil
	})
}

func (r *reader) open(s *section) {
	*r = reader{report: r.report, section: s, opened: r.opened + 1, batch: s.batch}
	switch s.source {
	case netEffect:
		r.seek(&snapshot.Snapshot{Spilled: r.report.spilled.Runs})
		r.deletes = slices.DeleteFunc(r.rows.DeletedIn(s.bucket.Whole()), func(deleted row.Span) bool { return !s.reportsRange(deleted) })
	case contents:
		r.seek(&r.report.store)
	case deletion:
		r.ahead.Kind = BucketDeleted
	}
}

func (r *reader) seek(in *snapshot.Snapshot) {
	r.rows = new(tree.Merged)
	in.Rows(r.rows, r.section.span, table.Lazy)
	r.first = r.rows.SeekGE(nil)
	r.exhausted = r.first == nil
}

// findInSection sets ahead, unless the section has no more.
func (r *reader) findInSection() (found bool) {
	if len(r.deletes) > 0 {
		r.foundRange(r.deletes[0])
		r.deletes = r.deletes[1:]
	}
	for r.ahead.Kind == 0 {
		next := r.nextRow()
		switch {
		case next == nil:
			return false
		case r.section.source == logged && !r.section.reports(next):
		case r.section.source == contents && !next.Live(r.report.store.Now):
		case next.Kind == row.RangeDelete:
			r.foundRange(next.Span())
		default:
			r.foundKey(next)
		}
	}
	return true
}

func (r *reader) nextRow() (next *row.Row) {
	switch {
	case len(r.batch) > 0:
		r.batch = r.batch[r.decoded.Decode(r.batch):]
		return &r.decoded
	case r.rows == nil || r.exhausted:
		return nil
	case r.first != nil:
		next, r.first = r.first, nil
		return next
	}
	next = r.rows.Next()
	r.exhausted = next == nil
	return next
}

func (r *reader) foundRange(deleted row.Span) {
	r.ahead = Change{Kind: RangeDeleted, Range: r.section.userRange(deleted)}
}

func (r *reader) foundKey(written *row.Row) {
	r.ahead = Change{Kind: KeyDeleted, Key: bytes.Clone(written.Key[r.section.bucket.Size():]), Expiry: written.Expiry()}
	if written.Kind != row.Tombstone {
		r.ahead.Kind, r.put = KeyPut, written
	}
	if written.Kind.IsPointer() {
		r.foundLarge(written)
	}
}

func (r *reader) foundLarge(written *row.Row) {
	file, pointer, err := r.report.store.Values.Resolve(written.Body())
	if err != nil {
		return // reading the value reports it
	}
	r.ahead.Withheld = file.CheckWhole(pointer)
	if r.ahead.Withheld == nil {
		r.largeBytes = pointer.Length
	}
}
