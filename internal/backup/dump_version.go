package backup

import (
	"slices"

	"github.com/dreydb/drey/internal/blob"
	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/snapshot"
	"github.com/dreydb/drey/internal/stream"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/tree"
)

// streamVersion returns the earliest version that can hold a snapshot, so that an
// earlier release restores whatever it could have stored. It reads only the spans
// that may have a value too large for that.
func streamVersion(from *snapshot.Snapshot) (stream.Version, error) {
	var valueFiles []*blob.File
	if from.Values != nil {
		valueFiles = from.Values.All()
	}
	if len(valueFiles) == 0 {
		return stream.Narrow, nil
	}
	wholeBytes := valueFiles[0].WholeBytes()
	isHuge := func(r *row.Row) bool {
		if !r.Kind.IsPointer() || catalog.Upkeep.Contains(r.Key) { // a dump has no history
			return false
		}
		p, _ := blob.ParsePointer(r.Body()) // reading the value reports a malformed one
		return p.Length > wholeBytes
	}
	var suspects row.Spans
	for s := range tree.New(slices.Concat(from.Spilled, from.Runs)...).Slices() {
		if s.Table.ValueBytes > 0 && s.Table.Totals.Bytes > wholeBytes {
			suspects = append(suspects, s.Span)
		}
	}
	inMemory := from.Memtables()
	inMemory.Uncommitted = from.Uncommitted
	err := inMemory.Each(row.All, table.Lazy, func(r *row.Row) bool {
		if isHuge(r) {
			suspects = append(suspects, r.Span().Clone())
		}
		return true
	})
	for _, span := range suspects.Union() {
		found := false
		if err == nil {
			err = from.Each(span, table.Lazy, func(r *row.Row) bool {
				found = isHuge(r)
				return !found
			})
		}
		if found {
			return stream.Wide, err
		}
	}
	return stream.Narrow, err
}
