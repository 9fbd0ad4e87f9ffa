package experiment

import (
	"bytes"
	"fmt"
	"math"

	"github.com/dreydb/drey/bench/internal/data"
	"github.com/dreydb/drey/bench/internal/store"
)

// dataset is the rows with ids from 0 to count-1.
type dataset struct {
	count  int
	keys   data.Keys
	values *data.Values
	order  *data.Shuffle // the order of a load; nil is ascending
}

func randomSet(seed uint64, count, keySize, valueSize int) *dataset {
	return &dataset{count, data.NewRandomKeys(seed, count, keySize, ""), data.NewValues(seed, valueSize), data.NewShuffle(seed, count)}
}

func numberedSet(seed uint64, count, valueSize int) *dataset {
	return &dataset{count: count, keys: data.NumberedKeys{}, values: data.NewValues(seed, valueSize)}
}

// id returns the id in place i of a load.
func (d *dataset) id(i int) int {
	if d.order == nil {
		return i
	}
	return d.order.At(i)
}

func (d *dataset) keySize() int    { return len(d.keys.Append(nil, 0)) }
func (d *dataset) rowBytes() int64 { return int64(d.keySize() + len(d.values.At(0, 0))) }
func (d *dataset) bytes() int64    { return int64(d.count) * d.rowBytes() }

// asMap returns the floor for reading the rows.
func (d *dataset) asMap() store.Map {
	rows := make(store.Map, d.count)
	for id := range d.count {
		rows[string(d.keys.Append(nil, id))] = bytes.Clone(d.values.At(id, 0))
	}
	return rows
}

// batch gathers writes into transactions of one size. It has all its memory from the start.
type batch struct {
	set  *dataset
	ops  []store.Op
	keys []byte
}

func (d *dataset) newBatch(size int) *batch {
	b := &batch{d, make([]store.Op, size), make([]byte, size*d.keySize())}
	clear(b.ops) // makes the pages resident
	clear(b.keys)
	b.ops, b.keys = b.ops[:0], b.keys[:0]
	return b
}

// writeFunc commits one transaction.
type writeFunc func([]store.Op) error

// add gives op the key of id, and commits if that fills the batch.
func (b *batch) add(write writeFunc, id int, op store.Op) error {
	start := len(b.keys)
	b.keys = b.set.keys.Append(b.keys, id)
	op.Key = b.keys[start:len(b.keys):len(b.keys)]
	if b.ops = append(b.ops, op); len(b.ops) < cap(b.ops) {
		return nil
	}
	return b.commit(write)
}

func (b *batch) commit(write writeFunc) error {
	if len(b.ops) == 0 {
		return nil
	}
	err := write(b.ops)
	b.ops, b.keys = b.ops[:0], b.keys[:0]
	return err
}

// put writes one version of the rows in places from to to-1 of the load.
func (b *batch) put(write writeFunc, from, to, version int) error {
	for i := from; i < to; i++ {
		id := b.set.id(i)
		if err := b.add(write, id, store.Op{Value: b.set.values.At(id, version)}); err != nil {
			return err
		}
	}
	return b.commit(write)
}

// overwrite writes version 1 of count rows, from that place of the load on. After
// the last place comes the first.
func (b *batch) overwrite(write writeFunc, from, count int) error {
	for i := range count {
		id := b.set.id((from + i) % b.set.count)
		if err := b.add(write, id, store.Op{Value: b.set.values.At(id, 1)}); err != nil {
			return err
		}
	}
	return b.commit(write)
}

// load writes every row.
func (b *batch) load(write writeFunc) error { return b.put(write, 0, b.set.count, 0) }

func wrong(key []byte, problem string) error {
	return fmt.Errorf("%w: key %q %s", errWrongData, key, problem)
}

// reader reads a dataset and checks every byte of every value, without
// allocating. It belongs to one goroutine.
type reader struct {
	set    *dataset
	random data.Random
	key    []byte

	// What the callbacks expect, and what they saw.
	want           []byte
	next           int
	found, matches int

	onValue func(value []byte)
	onRow   func(key, value []byte)

	_ [128]byte // so that two goroutines' readers share no cache line
}

func (d *dataset) newReader(seed uint64) *reader {
	r := &reader{set: d, random: data.NewRandom(seed, 0), key: make([]byte, 0, 128)}
	r.onValue = func(value []byte) {
		r.found++
		if bytes.Equal(value, r.want) {
			r.matches++
		}
	}
	keySize, values := d.keySize(), d.values
	r.onRow = func(key, value []byte) {
		if len(key) == keySize && bytes.Equal(value, values.At(r.next, 0)) {
			r.matches++
		}
		r.next++
	}
	return r
}

// acceptVersion lets the rows of a scan have that version too.
func (r *reader) acceptVersion(version int) {
	keySize, values := r.set.keySize(), r.set.values
	r.onRow = func(key, value []byte) {
		if len(key) == keySize && (bytes.Equal(value, values.At(r.next, 0)) || bytes.Equal(value, values.At(r.next, version))) {
			r.matches++
		}
		r.next++
	}
}

// expect gets key, whose value must be want, or missing if want is nil.
func (r *reader) expect(g store.Getter, key, want []byte) error {
	r.want, r.found, r.matches = want, 0, 0
	switch err := g.Get(key, r.onValue); {
	case err != nil:
		return err
	case want == nil && r.found > 0:
		return wrong(key, "should be missing")
	case want != nil && r.found == 0:
		return wrong(key, "is missing")
	case r.matches != r.found:
		return wrong(key, "has a wrong value")
	}
	return nil
}

// absent is the version of a row that should not be there.
const absent = -1

func (r *reader) get(g store.Getter, id, version int) error {
	r.key = r.set.keys.Append(r.key[:0], id)
	if version == absent {
		return r.expect(g, r.key, nil)
	}
	return r.expect(g, r.key, r.set.values.At(id, version))
}

func (r *reader) getRandom(g store.Getter) error { return r.get(g, r.random.Below(r.set.count), 0) }

func (r *reader) getMissing(g store.Getter) error {
	r.key = r.set.keys.AppendMissing(r.key[:0], r.random.Below(r.set.count))
	return r.expect(g, r.key, nil)
}

// hot returns an operation that always gets the same key.
func (r *reader) hot(g store.Getter) func() error {
	id := r.set.count / 2
	key, want := r.set.keys.Append(nil, id), r.set.values.At(id, 0)
	return func() error { return r.expect(g, key, want) }
}

// scan reads rows from an id on. The values prove which rows came, and in what
// order; making each key to compare would cost as much as a store's own work.
func (r *reader) scan(s store.Store, from, rows int) error {
	r.key = r.set.keys.Append(r.key[:0], from)
	return r.scanFromKey(s, from, rows)
}

// scanFromKey is scan from the reader's key, where the first row must be that of an id.
func (r *reader) scanFromKey(s store.Store, from, rows int) error {
	r.next, r.matches = from, 0
	if err := s.Scan(r.key, rows, r.onRow); err != nil {
		return err
	}
	if r.matches != rows || r.next != from+rows {
		return wrong(r.key, "starts a scan with wrong rows")
	}
	return nil
}

const seekRows = 100

// seek reads that many rows from a random key on.
func (r *reader) seek(s store.Store, rows int) error {
	return r.scan(s, r.random.Below(r.set.count-rows), rows)
}

// seekAbsent is seek from a key that lies between two rows. The keys must be ones
// whose missing neighbour sorts after them.
func (r *reader) seekAbsent(s store.Store, rows int) error {
	before := r.random.Below(r.set.count - rows)
	r.key = r.set.keys.AppendMissing(r.key[:0], before)
	return r.scanFromKey(s, before+1, rows)
}

func (r *reader) seekRandom(s store.Store) error { return r.seek(s, seekRows) }

// versions says which version of each id a store should hold, or absent.
type versions func(id int) int

func allAt(version int) versions { return func(int) int { return version } }

// overwritten gives version 1 to the rows in the first count places of a load.
func (d *dataset) overwritten(count int) versions {
	held := make([]int8, d.count)
	for i := range min(count, d.count) {
		held[d.id(i)] = 1
	}
	return func(id int) int { return int(held[id]) }
}

// audit checks every key and value, and that the store holds nothing else.
func (r *reader) audit(s store.Store, held versions) error {
	return r.auditFirst(s, math.MaxInt, held)
}

// auditFirst is audit for the first rows only.
func (r *reader) auditFirst(s store.Store, rows int, held versions) error {
	var problem error
	id, seen := -1, 0
	advance := func() {
		for id++; id < r.set.count && held(id) == absent; {
			id++
		}
		r.key = r.set.keys.Append(r.key[:0], id)
	}
	err := s.Scan(nil, rows, func(key, value []byte) {
		if seen++; problem != nil {
			return
		}
		if advance(); id >= r.set.count || !bytes.Equal(key, r.key) {
			problem = wrong(key, "is not the next in order")
		} else if !bytes.Equal(value, r.set.values.At(id, held(id))) {
			problem = wrong(key, "has a wrong value")
		}
	})
	if err != nil {
		return err
	}
	if problem == nil && seen < rows {
		if advance(); id < r.set.count {
			return wrong(r.key, "is missing")
		}
	}
	return problem
}

// sample checks some random ids, where an audit would take too long.
func (r *reader) sample(s store.Store, count int, held versions) error {
	for range min(count, r.set.count) {
		id := r.random.Below(r.set.count)
		if err := r.get(s, id, held(id)); err != nil {
			return err
		}
	}
	return nil
}

// audit reopens the store and checks all of it.
func (e *Env) audit(set *dataset, held versions) error {
	return e.use(store.Config{}, func(s store.Store) error { return set.newReader(e.Seed).audit(s, held) })
}

// sample reopens the store and checks a thousand keys.
func (e *Env) sample(set *dataset, held versions) error {
	return e.use(store.Config{}, func(s store.Store) error { return set.newReader(e.Seed).sample(s, thousand, held) })
}
