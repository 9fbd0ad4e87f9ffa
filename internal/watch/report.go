package watch

import (
	"bytes"
	"slices"

	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/snapshot"
	"github.com/dreydb/drey/internal/tree"
)

// A report says where one commit's changes for one watcher lie, for a reader to
// read. Until it is detached, it is valid only as long as its Commit.
type report struct {
	sections []section
	// spilled is the commit's runs, if it was too large for the log.
	spilled *tree.Tree
	// store has the value files. It has rows too only if wholeView is set.
	store     snapshot.Snapshot
	wholeView bool
}

// A source is where the changes of a section come from.
type source uint8

const (
	logged    source = iota // a batch, in the order of writing
	netEffect               // the spilled runs, whose order of writing is gone
	contents                // every live row of the store
	deletion                // nowhere: the one change is BucketDeleted
)

// A section is the changes to the watched keys of one bucket.
type section struct {
	source source
	bucket catalog.Bucket
	span   row.Span
	batch  []byte
}

func newReport(c *Commit) *report {
	return &report{spilled: c.Spilled, store: snapshot.Snapshot{Values: c.After.Values}}
}

// addWrites adds what the commit wrote in a span. Unless it spilled, that is in batch.
func (p *report) addWrites(bucket catalog.Bucket, span row.Span, batch []byte) {
	switch {
	case span.Empty():
	case p.spilled != nil:
		p.sections = append(p.sections, section{source: netEffect, bucket: bucket, span: span})
	default:
		p.sections = append(p.sections, section{source: logged, bucket: bucket, span: span, batch: batch})
	}
}

// addContents adds a put of every key that the store has in a span.
func (p *report) addContents(bucket catalog.Bucket, span row.Span, store snapshot.Snapshot) {
	if !span.Empty() {
		p.sections = append(p.sections, section{source: contents, bucket: bucket, span: span})
		p.store, p.wholeView = store, true
	}
}

// detach copies the rows that it needs of the commit's batch, and returns their size.
// From then on the report needs only that the commit's files are kept.
func (p *report) detach() (size int64) {
	for i := range p.sections {
		s := &p.sections[i]
		var kept []byte
		var written row.Row
		for rest := s.batch; len(rest) > 0; {
			length := written.Decode(rest)
			if s.reports(&written) {
				kept = append(kept, rest[:length]...)
			}
			rest = rest[length:]
		}
		s.batch = slices.Clone(kept) // without the room that it had to grow
		size += int64(len(kept))
	}
	return size
}

// reports says whether a row of a batch is a change to the section's keys.
func (s *section) reports(r *row.Row) bool {
	if r.Kind == row.RangeDelete {
		return s.reportsRange(r.Span())
	}
	return r.Kind != row.Prune && s.span.Contains(r.Key)
}

func (s *section) prefix() []byte { return s.span.Start[:s.bucket.Size()] }

// reportsRange leaves out a range delete that starts at the bare prefix, or before,
// since that deletes the bucket itself.
func (s *section) reportsRange(deleted row.Span) bool {
	return deleted.Overlaps(s.span) && row.Less(s.prefix(), deleted.Start)
}

// userRange returns the watched part of a range delete, in the user's keys.
func (s *section) userRange(deleted row.Span) row.Span {
	user := s.bucket.UserRange(deleted.Intersect(s.span))
	return row.Span{Start: bytes.Clone(user.Start), End: bytes.Clone(user.End)}
}
