package experiment

import (
	"bytes"
	"sync/atomic"
	"time"

	"github.com/dreydb/drey/bench/internal/data"
	"github.com/dreydb/drey/bench/internal/measure"
	"github.com/dreydb/drey/bench/internal/store"
)

// A record's id is its slot, then slotBits more. Those are zero for the record
// that was loaded into the slot, and number the ones that are inserted after it.
// So inserts land all over the key space, and a scan knows which keys must come.
const (
	slotBits  = 20
	phaseBits = 5
)

type records struct {
	seed    uint64
	count   int
	keys    *data.RandomKeys
	values  *data.Values
	order   *data.Shuffle
	zipfian *data.Zipfian
}

func newRecords(seed uint64, count int) *records {
	return &records{
		seed, count, data.NewRandomKeys(seed, count<<slotBits, 16, ""),
		data.NewValues(seed, recordBytes), data.NewShuffle(seed, count), data.NewZipfian(count),
	}
}

// loadedKeys gives the key of each slot's loaded record.
type loadedKeys struct{ *data.RandomKeys }

func (k loadedKeys) Append(dst []byte, slot int) []byte {
	return k.RandomKeys.Append(dst, slot<<slotBits)
}

func (r *records) value(id, version int) []byte {
	return r.values.At(id>>slotBits+id&(1<<slotBits-1), version)
}

// phase is one workload from some clients. Its updates write the version of its
// number, so a value is right if it is that version or an earlier one.
type phase struct {
	mix
	clients, number int
}

// phaseRun is what the clients of a phase share.
type phaseRun struct {
	phase
	*records
	store    store.Store
	inserted []atomic.Int64 // by each client
	acked    atomic.Int64   // every insert before this one has returned
}

func (p phase) run(s store.Store, r *records, d time.Duration) (measure.Latencies, time.Duration, error) {
	run := &phaseRun{phase: p, records: r, store: s, inserted: make([]atomic.Int64, p.clients)}
	clients := make([]*client, p.clients)
	for i := range clients {
		clients[i] = run.newClient(i)
	}
	store.ExpectWriters(s, p.clients)
	start := time.Now()
	err := together(p.clients, func(i int) error { return clients[i].work(start, d) })
	elapsed, all := time.Since(start), measure.NewLatencies()
	for _, c := range clients {
		all.Merge(c.latencies)
		if err == nil {
			err = c.checkLastWrite()
		}
	}
	return all, elapsed, err
}

// id returns the record of an age: first the loaded ones, then this phase's inserts.
func (p *phaseRun) id(age int) int {
	slot, lap := p.order.At(age%p.count), age/p.count
	if lap == 0 {
		return slot << slotBits
	}
	return slot<<slotBits | lap<<phaseBits | p.number
}

type client struct {
	*phaseRun
	index     int
	random    data.Random
	latencies measure.Latencies
	key, seen []byte
	written   int // the id of the last write, or -1

	// What the callbacks expect, and what they saw.
	want, rows int
	right      bool
	onValue    func(value []byte)
	onRow      func(key, value []byte)
}

func (p *phaseRun) newClient(index int) *client {
	c := &client{phaseRun: p, index: index, random: data.NewRandom(p.seed, p.number<<8|index), latencies: measure.NewLatencies(), written: -1}
	c.onValue = func(value []byte) { c.right = c.isVersionOf(c.want, value) }
	c.onRow = func(key, value []byte) {
		// want is the least id that may come, and no loaded record may be skipped.
		id := c.keys.ID(key)
		nextLoaded := (c.want + 1<<slotBits - 1) >> slotBits << slotBits
		c.seen = c.keys.Append(c.seen[:0], id)
		c.right = c.right && id >= c.want && id <= nextLoaded && bytes.Equal(key, c.seen) && c.isVersionOf(id, value)
		c.want = id + 1
		c.rows++
	}
	return c
}

func (c *client) isVersionOf(id int, value []byte) bool {
	if bytes.Equal(value, c.value(id, 0)) {
		return true
	}
	for version := c.number; version > 0; version-- {
		if bytes.Equal(value, c.value(id, version)) {
			return true
		}
	}
	return false
}

// work reads the clock once for each operation: one's end is the next one's start.
func (c *client) work(start time.Time, d time.Duration) error {
	for before := time.Since(start); ; {
		if err := c.operate(); err != nil {
			return err
		}
		after := time.Since(start)
		c.latencies.Record(after - before)
		if before = after; after >= d {
			return nil
		}
	}
}

func (c *client) operate() error {
	dice := c.random.Below(100)
	if dice < c.insert {
		return c.insertNext()
	}
	age := c.zipfian.Draw(&c.random)
	if c.latest {
		age = c.count + int(c.acked.Load()) - 1 - age
	}
	switch id := c.id(age); {
	case dice < c.insert+c.scan:
		return c.scanFrom(id, 1+c.random.Below(100))
	case dice < c.update:
		return c.write(id)
	case dice < c.modify:
		if err := c.read(id); err != nil {
			return err
		}
		return c.write(id)
	default:
		return c.read(id)
	}
}

func (c *client) read(id int) error {
	c.key, c.want, c.right = c.keys.Append(c.key[:0], id), id, false
	if err := c.store.Get(c.key, c.onValue); err != nil || c.right {
		return err
	}
	return wrong(c.key, "is missing or has a wrong value")
}

func (c *client) scanFrom(id, rows int) error {
	c.key, c.want, c.rows, c.right = c.keys.Append(c.key[:0], id), id, 0, true
	if err := c.store.Scan(c.key, rows, c.onRow); err != nil {
		return err
	}
	if reachedEnd := c.want > (c.count-1)<<slotBits; !c.right || c.rows != rows && !reachedEnd {
		return wrong(c.key, "starts a scan with wrong rows")
	}
	return nil
}

func (c *client) write(id int) error {
	c.key, c.written = c.keys.Append(c.key[:0], id), id
	return c.store.Put(c.key, c.value(id, c.number))
}

// insertNext has the clients take turns at numbering the new records.
func (c *client) insertNext() error {
	mine := &c.inserted[c.index]
	if err := c.write(c.id(c.count + int(mine.Load())*c.clients + c.index)); err != nil {
		return err
	}
	slowest := mine.Add(1)
	for i := range c.inserted {
		slowest = min(slowest, c.inserted[i].Load())
	}
	c.acked.Store(slowest * int64(c.clients))
	return nil
}

// checkLastWrite catches lost writes, which a read would take for an earlier version.
func (c *client) checkLastWrite() error {
	if c.written < 0 {
		return nil
	}
	c.key, c.right = c.keys.Append(c.key[:0], c.written), false
	err := c.store.Get(c.key, func(value []byte) { c.right = bytes.Equal(value, c.value(c.written, c.number)) })
	if err != nil || c.right {
		return err
	}
	return wrong(c.key, "has lost a write")
}
