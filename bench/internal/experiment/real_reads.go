package experiment

import (
	"bytes"
	"math"

	"github.com/dreydb/drey/bench/internal/data"
	"github.com/dreydb/drey/bench/internal/rowfile"
	"github.com/dreydb/drey/bench/internal/store"
)

// auditRows compares every byte of every row, and checks that the store holds nothing else.
func auditRows(s store.Store, rows *rowfile.File) error {
	var problem error
	id := 0
	err := s.Scan(nil, math.MaxInt, func(key, value []byte) {
		switch {
		case problem != nil:
		case id == rows.Count || !bytes.Equal(key, rows.At(id).Key):
			problem = wrong(key, "is not the next in order")
		case !bytes.Equal(value, rows.At(id).Value):
			problem = wrong(key, "has a wrong value")
		}
		id++
	})
	if err != nil {
		return err
	}
	if problem == nil && id < rows.Count {
		return wrong(rows.At(id).Key, "is missing")
	}
	return problem
}

// sampleRows compares every byte of some random Gets, which also warms whatever a scan does not use.
func sampleRows(g store.Getter, rows *rowfile.File, seed uint64) error {
	random := data.NewRandom(seed, 1)
	for range min(rows.Count/10, 50*thousand) {
		row, matches := rows.At(random.Below(rows.Count)), false
		if err := g.Get(row.Key, func(value []byte) { matches = bytes.Equal(value, row.Value) }); err != nil {
			return err
		}
		if !matches {
			return wrong(row.Key, "is missing or has a wrong value")
		}
	}
	return nil
}

// ends is what a timed read checks of a key or a value: its length, and its first
// and last byte. To fetch the whole of it from the data set would cost as many
// cache misses as the fastest stores have, and so hide how they differ.
type ends uint32

func endsOf(b []byte) ends {
	if len(b) == 0 {
		return 0
	}
	return ends(len(b))<<16 | ends(b[0])<<8 | ends(b[len(b)-1])
}

type rowEnds struct{ key, value ends }

// probe is a row that was drawn at random.
type probe struct {
	key   []byte
	id    int
	value ends
}

// rowsReader does the timed reads of a data set without allocating. It draws its
// keys beforehand and lays them out in the order of their use. It belongs to one goroutine.
type rowsReader struct {
	rows   []rowEnds
	probes []probe
	turn   int

	// These hold what the callbacks expect, and what they saw.
	want          ends
	next, matches int

	onValue func(value []byte)
	onRow   func(key, value []byte)
}

func newRowsReader(rows *rowfile.File, seed uint64) *rowsReader {
	r := &rowsReader{rows: make([]rowEnds, rows.Count), probes: make([]probe, min(4*rows.Count, million))}
	for id := range r.rows {
		row := rows.At(id)
		r.rows[id] = rowEnds{endsOf(row.Key), endsOf(row.Value)}
	}
	random, keyBytes := data.NewRandom(seed, 0), 0
	for i := range r.probes {
		id := random.Below(rows.Count)
		r.probes[i] = probe{rows.At(id).Key, id, r.rows[id].value}
		keyBytes += len(r.probes[i].key)
	}
	keys := make([]byte, 0, keyBytes)
	for i, p := range r.probes {
		keys = append(keys, p.key...)
		r.probes[i].key = keys[len(keys)-len(p.key) : len(keys) : len(keys)]
	}
	r.onValue = func(value []byte) {
		if endsOf(value) == r.want {
			r.matches++
		}
	}
	r.onRow = func(key, value []byte) {
		if r.next < len(r.rows) && r.rows[r.next] == (rowEnds{endsOf(key), endsOf(value)}) {
			r.matches++
		}
		r.next++
	}
	return r
}

func (r *rowsReader) nextProbe() *probe {
	r.turn++
	if r.turn == len(r.probes) {
		r.turn = 0
	}
	return &r.probes[r.turn]
}

func (r *rowsReader) getNext(g store.Getter) error { return r.get(g, r.nextProbe()) }

// hot returns an operation that goes round one set of hotKeys. Each number has another.
func (r *rowsReader) hot(g store.Getter, number int) func() error {
	turn := 0
	return func() error {
		turn = (turn + 1) % hotKeys
		return r.get(g, &r.probes[(number*hotKeys+turn)%len(r.probes)])
	}
}

func (r *rowsReader) get(g store.Getter, p *probe) error {
	r.want, r.matches = p.value, 0
	if err := g.Get(p.key, r.onValue); err != nil {
		return err
	}
	if r.matches != 1 {
		return wrong(p.key, "is missing or has a wrong value")
	}
	return nil
}

// seekNext passes over the keys that have too few rows after them.
func (r *rowsReader) seekNext(s store.Store) error {
	p := r.nextProbe()
	for p.id+seekRows > len(r.rows) {
		p = r.nextProbe()
	}
	return r.scan(s, p.key, p.id, seekRows)
}

// scan reads count rows from start, which is the key of id.
func (r *rowsReader) scan(s store.Store, start []byte, id, count int) error {
	r.next, r.matches = id, 0
	if err := s.Scan(start, count, r.onRow); err != nil {
		return err
	}
	if r.matches != count || r.next != id+count {
		return wrong(start, "starts a scan with wrong rows")
	}
	return nil
}
