package model

import (
	"maps"
	"slices"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/storetest"
)

// modelBucket is what a bucket should hold, in plain maps.
type modelBucket struct {
	rows     map[string]modelRow
	children map[string]*modelBucket
	sequence uint64
	deleted  bool
}

type modelRow struct {
	value  string
	expiry int64 // in Unix milliseconds; 0 is never
}

func millis(at time.Time) int64 {
	if at.IsZero() {
		return 0
	}
	return at.UnixMilli()
}

func newModelBucket() *modelBucket {
	return &modelBucket{rows: map[string]modelRow{}, children: map[string]*modelBucket{}}
}

// at returns a deep copy, without the rows that have lapsed by now.
func (b *modelBucket) at(now time.Time) *modelBucket {
	clone := &modelBucket{rows: maps.Clone(b.rows), children: map[string]*modelBucket{}, sequence: b.sequence}
	maps.DeleteFunc(clone.rows, func(_ string, r modelRow) bool { return r.expiry != 0 && !now.Before(time.UnixMilli(r.expiry)) })
	for name, child := range b.children {
		clone.children[name] = child.at(now)
	}
	return clone
}

func (b *modelBucket) keys(r drey.Range) (keys []string) {
	for key := range b.rows {
		if storetest.InRange(r, key) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

func (b *modelBucket) names() []string { return slices.Sorted(maps.Keys(b.children)) }

func (b *modelBucket) deleteRange(r drey.Range) {
	maps.DeleteFunc(b.rows, func(key string, _ modelRow) bool { return storetest.InRange(r, key) })
}

func (b *modelBucket) deleteChild(name string) {
	if child := b.children[name]; child != nil {
		for grandchild := range child.children {
			child.deleteChild(grandchild)
		}
		child.deleted, child.rows = true, nil
		delete(b.children, name)
	}
}

// holds reports whether other is b, or lies somewhere inside it.
func (b *modelBucket) holds(other *modelBucket) bool {
	return b == other || slices.ContainsFunc(slices.Collect(maps.Values(b.children)), func(c *modelBucket) bool { return c.holds(other) })
}

// find returns the bucket at path, or nil.
func (b *modelBucket) find(path []string) *modelBucket {
	for _, name := range path {
		if b = b.children[name]; b == nil {
			break
		}
	}
	return b
}

// wantBucket compares all of a bucket with its model.
func wantBucket(t storetest.Tester, b drey.Bucket, want *modelBucket) {
	keys := want.keys(storetest.All)
	for key, value := range want.rowsOf(t, b) {
		if len(keys) == 0 || string(key) != keys[0] || string(value) != want.rows[keys[0]].value {
			t.Fatalf("a full scan gave %q = %.20q, where the model has %.1q", key, value, keys[:min(len(keys), 1)])
		}
		keys = keys[1:]
	}
	storetest.WantEqual(t, "sequence", storetest.Need(b.Sequence())(t), want.sequence)
	storetest.WantEqual(t, "keys that a full scan missed", len(keys), 0)
	names := storetest.ChildNames(b)
	if !slices.Equal(names, want.names()) {
		t.Fatalf("got buckets %q, want %q", names, want.names())
	}
	for _, name := range names {
		wantBucket(t, storetest.Need(b.Bucket(name))(t), want.children[name])
	}
}

// modelCursor is rule 7 of the API, over a model.
type modelCursor struct {
	bucket             *modelBucket
	span               drey.Range
	key                string // "" off a row
	pastEnd, pastStart bool
}

// land moves to the least key that passes, or the greatest if backward.
func (c *modelCursor) land(backward bool, passes func(key string) bool) bool {
	best := ""
	for key := range c.bucket.rows {
		if (best == "" || key > best == backward) && storetest.InRange(c.span, key) && passes(key) {
			best = key
		}
	}
	c.key, c.pastEnd, c.pastStart = best, best == "" && !backward, best == "" && backward
	return best != ""
}

func (c *modelCursor) first() bool { return c.seek("") }
func (c *modelCursor) last() bool  { return c.land(true, func(string) bool { return true }) }

func (c *modelCursor) seek(from string) bool {
	return c.land(false, func(key string) bool { return key >= from })
}

func (c *modelCursor) next() bool {
	return !c.pastEnd && c.land(false, func(key string) bool { return key > c.key })
}

func (c *modelCursor) prev() bool {
	return !c.pastStart && c.land(true, func(key string) bool { return c.key == "" || key < c.key })
}

// replica is a bucket's rows as its watcher has told them.
type replica struct {
	*modelBucket
	watcher *drey.Watcher
	span    drey.Range
	path    []string
}

func newReplica(s *storetest.Store, model *modelBucket, span drey.Range, path ...string) *replica {
	r := &replica{newModelBucket(), storetest.Need(s.Watch(span, path...))(s.T), span, path}
	r.rows = r.watchedRows(model)
	return r
}

func (r *replica) watchedRows(root *modelBucket) map[string]modelRow {
	rows := map[string]modelRow{}
	if b := root.find(r.path); b != nil {
		for _, key := range b.keys(r.span) {
			rows[key] = b.rows[key]
		}
	}
	return rows
}

// follow replays one commit, and compares the result with the model's.
func (r *replica) follow(t storetest.Tester, model *modelBucket, now time.Time) []drey.Change {
	changes := storetest.Pending(t, r.watcher)
	for i, c := range changes {
		storetest.WantEqual(t, "Last", c.Last, i == len(changes)-1)
		switch c.Kind {
		case drey.KeyPut:
			r.rows[string(c.Key)] = modelRow{string(c.Value), millis(c.Expiry)}
		case drey.KeyDeleted:
			delete(r.rows, string(c.Key))
		case drey.RangeDeleted:
			r.deleteRange(c.Range)
		case drey.BucketDeleted:
			clear(r.rows)
		}
	}
	if r.modelBucket = r.at(now); !maps.Equal(r.rows, r.watchedRows(model.at(now))) {
		t.Fatalf("the watcher of %q in %q has keys %q, which differ from the model's", r.span, r.path, r.keys(storetest.All))
	}
	return changes
}
