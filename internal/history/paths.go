package history

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/snapshot"
	"github.com/dreydb/drey/internal/table"
)

// paths finds the path of a bucket from its number. A transaction has come to nearly
// every bucket by its name, so paths remembers that, in bounded memory, and seldom reads.
type paths struct {
	known map[catalog.Bucket]place
	bytes int
}

type place struct {
	parent catalog.Bucket
	name   string
}

func (p *paths) note(bucket, parent catalog.Bucket, name string) {
	const limitBytes, entryBytes = 256 << 10, 64
	if p.known[bucket] == (place{parent, name}) {
		return
	}
	if p.known == nil || p.bytes > limitBytes {
		p.known, p.bytes = map[catalog.Bucket]place{}, 0
	}
	p.known[bucket] = place{parent, strings.Clone(name)} // a copy, so that name may stay on the stack
	p.bytes += entryBytes + len(name)
}

// of returns the path of a bucket that the transaction sees.
func (p *paths) of(bucket catalog.Bucket, in Writes) (path []string, err error) {
	// A cycle, which only damage can make, comes back to the bucket at some power of two.
	for mark := bucket; bucket != catalog.Root; {
		at, known := p.known[bucket]
		if !known {
			at, err = findPlace(in.Snapshot(), bucket)
			if err != nil {
				return nil, err
			}
			p.note(bucket, at.parent, at.name)
		}
		path, bucket = append(path, at.name), at.parent
		if bucket == mark {
			return nil, errNoPlace(bucket)
		}
		if len(path)&(len(path)-1) == 0 {
			mark = bucket
		}
	}
	slices.Reverse(path)
	return path, nil
}

// findPlace reads a bucket's name from the index of names. If that is not yet made, it
// looks through the children of the bucket's parent.
func findPlace(rows *snapshot.Snapshot, bucket catalog.Bucket) (place, error) {
	stored, err := rows.Get(bucket.ParentKey(), table.Strict)
	if err != nil {
		return place{}, err
	}
	parent, err := catalog.Parse(stored)
	if err != nil {
		return place{}, errNoPlace(bucket)
	}
	name, err := rows.Get(NameKey(bucket), table.Strict)
	if name == nil && err == nil {
		name, err = searchName(rows, parent, bucket)
	}
	return place{parent, string(name)}, err
}

func searchName(rows *snapshot.Snapshot, parent, bucket catalog.Bucket) (name []byte, err error) {
	children, number := parent.Children(), bucket.Append(nil)
	readErr := rows.Each(children, table.Strict, func(r *row.Row) bool {
		var stored []byte
		stored, err = rows.Value(r)
		if bytes.Equal(stored, number) {
			name = bytes.Clone(r.Key[len(children.Start):])
		}
		return name == nil && err == nil
	})
	switch {
	case readErr != nil:
		return nil, readErr
	case name == nil && err == nil:
		return nil, errNoPlace(bucket)
	}
	return name, err
}

func errNoPlace(bucket catalog.Bucket) error {
	return fmt.Errorf("%w: the catalog has no path to bucket number %d", seal.ErrCorrupt, bucket)
}
