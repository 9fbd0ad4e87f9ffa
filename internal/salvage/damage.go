package salvage

import (
	"bytes"
	"maps"
	"slices"

	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/row"
)

// Damage is documented where the public package repeats it.
type Damage struct {
	Kind       DamageKind
	Bucket     []string
	Start, End []byte
	File       string
	Err        error
}

// DamageKind is documented where the public package repeats it.
type DamageKind int

// The kinds of damage.
const (
	KeysLost DamageKind = iota + 1
	KeysStale
	CommitsLost
	BucketsStale
	BucketRenamed
)

// report turns the losses into damage to the buckets that the target has.
func (s *salvage) report() []Damage {
	damage := s.lostLogs
	numbers := slices.Sorted(maps.Keys(s.buckets.all))
	slices.SortStableFunc(s.losses, func(a, b *loss) int { return bytes.Compare(a.span.Start, b.span.Start) })
	for _, lost := range s.losses {
		d := Damage{Kind: BucketsStale, File: s.source.Dir.Join(lost.file), Err: lost.err}
		if lost.span.Overlaps(row.Span{Start: catalog.Span.Start, End: catalog.Upkeep.Start}) {
			damage = append(damage, d)
		}
		d.Kind = KeysLost
		if lost.stale {
			d.Kind = KeysStale
		}
		first, _ := catalog.Split(lost.span.Start)
		i, _ := slices.BinarySearch(numbers, first)
		for ; i < len(numbers) && lost.span.Overlaps(numbers[i].Whole()); i++ {
			d.Bucket = s.buckets.path(numbers[i])
			d.Start, d.End = userKeys(numbers[i], lost.span)
			damage = append(damage, d)
		}
	}
	for _, number := range s.buckets.orphans {
		damage = append(damage, Damage{Kind: BucketRenamed, Bucket: s.buckets.path(number)})
	}
	return damage
}

// userKeys returns the part of span in a bucket, where a nil side is open.
func userKeys(bucket catalog.Bucket, span row.Span) (start, end []byte) {
	prefix := bucket.Append(nil)
	if rest, ok := bytes.CutPrefix(span.Start, prefix); ok {
		start = bytes.Clone(rest)
	}
	if rest, ok := bytes.CutPrefix(span.End, prefix); ok {
		end = bytes.Clone(rest)
	}
	return start, end
}
