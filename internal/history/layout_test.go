package history

import (
	"context"
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/dreydb/drey/internal/blob"
	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/memtable"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/snapshot"
)

var everyChange = []Change{
	{Kind: KeyPut, Key: []byte("k"), Value: []byte("v"), Expiry: -5},
	{Kind: KeyDeleted, Key: []byte("k"), Expiry: row.Never},
	{Kind: KeyExpired, Key: []byte("k"), Expiry: row.Never},
	{Kind: RangeDeleted, Range: row.Span{End: []byte("z")}, Expiry: row.Never},
	{Kind: BucketCreated, Expiry: row.Never},
	{Kind: BucketDeleted, Expiry: row.Never},
	{Kind: BucketMoved, MovedTo: []string{"x", "y"}, Expiry: row.Never},
	{Kind: SequenceSet, Sequence: 1 << 63, Expiry: row.Never},
	{Kind: KeyPut, Key: []byte("k"), Expiry: row.Never, apart: true},
}

func TestEveryChangeDecodesAndNoPartOfOneDoes(t *testing.T) {
	before, after := []string{"a", "b", "c"}, []string{"a", "d"}
	for _, want := range everyChange {
		encoded := want.append(appendEnter(nil, before, after))
		got, path, rest, ok := decodeChange(encoded, before)
		if !ok || len(rest) > 0 || !reflect.DeepEqual(got, want) || !reflect.DeepEqual(path, after) || before[1] != "b" {
			t.Errorf("%+v decodes as %+v in %q", want, got, path)
		}
		for size := range encoded {
			if _, _, _, ok := decodeChange(encoded[:size], before); ok {
				t.Errorf("%d bytes of %+v decode", size, want)
			}
		}
	}
}

// FuzzReader reads a commit of two parts, of which the head and the first are hostile.
func FuzzReader(f *testing.F) {
	changes := appendEnter(nil, nil, []string{"a"})
	for _, c := range everyChange {
		changes = c.append(changes)
	}
	whole := head{version: 1, time: time.Unix(1, 2), parts: 2}
	f.Add(whole.append(nil), changes)
	whole.parts = 0
	f.Add(everyChange[0].append(whole.append(nil)), []byte{})
	f.Fuzz(func(t *testing.T, head, part []byte) {
		batch := row.Append(nil, row.Inline, appendHeadKey(nil, 1), head, row.Never)
		batch = row.Append(batch, row.Inline, appendPartKey(nil, 1, 0), part, row.Never)
		batch = row.Append(batch, row.Inline, appendPartKey(nil, 1, 1), []byte("value"), row.Never)
		rows := memtable.New(0, 0)
		rows.Apply(batch)
		in := &snapshot.Snapshot{
			Active: rows.Snapshot(), Values: new(blob.Set), Commits: manifest.Commits{Last: 1}, History: manifest.History{Period: 1},
		}
		if err := Verify(context.Background(), in); err != nil {
			if !errors.Is(err, seal.ErrCorrupt) {
				t.Fatal(err)
			}
			return
		}
		events, err := new(Reader).Read(nil, in, 1<<30)
		if err != nil || !events[len(events)-1].Last {
			t.Fatalf("a history that verifies gives %+v and %v", events, err)
		}
	})
}
