package model

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/enginetest"
	"github.com/dreydb/drey/internal/storetest"
	"github.com/dreydb/drey/internal/texttest"
)

// session does random things in one transaction, and the same to a model.
type session struct {
	*machine
	tx      drey.Tx
	started time.Time
	model   *modelBucket
	handles []handle // of deleted buckets too
	cursors []pairedCursor
	loans   []loan
	staged  []stagedValue // that it may put again
}

type handle struct {
	drey.Bucket
	model *modelBucket
}

type pairedCursor struct {
	*drey.Cursor
	model *modelCursor
	value string // of the row when the cursor landed on it
}

// loan is lent bytes, and what they must go on saying.
type loan struct {
	lent []byte
	want string
}

func (m *machine) newSession(tx drey.Tx) *session {
	s := &session{machine: m, tx: tx, started: m.Clock.Now()}
	s.model = m.committed.at(s.started)
	s.handles = []handle{{tx.Root(), s.model}}
	return s
}

// choice is one of several things to do, as likely as its weight.
type choice struct {
	weight int
	do     func()
}

func choose(random *rand.Rand, choices ...choice) {
	total := 0
	for _, c := range choices {
		total += c.weight
	}
	n := random.IntN(total)
	for _, c := range choices {
		if n -= c.weight; n < 0 {
			c.do()
			return
		}
	}
}

func (m *machine) key() string {
	if m.random.IntN(30) == 0 {
		return storetest.OneOf(m.random, "\x00", "\x00\x00", "\x01", "\xff", "\xff\xff", "a", string(bytes.Repeat([]byte("long"), 70)))
	}
	number := m.random.IntN(m.keyCount)
	// The same number always has the same words, so that keys are met again.
	words := language.Text(rand.New(rand.NewPCG(uint64(number), 0)), number*7%(m.maxWordBytes+1))
	return fmt.Sprintf("%s%03d%s%s", m.keyPrefix, number, words, storetest.OneOf(m.random, "", "", "", "", "", "", "\x00", "\xff"))
}

// language is so small that a tiny table can learn it.
var language = texttest.New(1, 5)

func (m *machine) value() string {
	const large = enginetest.LargeValueBytes
	size := storetest.OneOf(m.random, 0, 8, 8, m.random.IntN(40), m.random.IntN(40), large-10+m.random.IntN(20), m.random.IntN(m.maxValueBytes))
	if m.maxWordBytes > 0 && m.random.IntN(8) > 0 {
		return string(language.Text(m.random, size))
	}
	if m.random.IntN(2) == 0 {
		return string(storetest.Noise(m.random.Int(), size))
	}
	return string(bytes.Repeat(storetest.Noise(m.random.Int(), 4), size/4+1)[:size])
}

func (m *machine) span() drey.Range {
	start, end := m.key(), m.key()
	narrow := drey.Prefix([]byte(start[:len(start)-1]))
	return storetest.OneOf(m.random, storetest.All, storetest.Between(start, ""), storetest.Between("", end), storetest.Between(start, end), narrow, narrow, narrow)
}

func (m *machine) name() string { return storetest.OneOf(m.random, "a", "a", "b", "b", "\x00", "\xff") }

func (s *session) handle() handle {
	if s.random.IntN(3) == 0 {
		return s.handles[0]
	}
	h := storetest.OneOf(s.random, s.handles...)
	if name := s.name(); h.model.children[name] != nil {
		h = handle{storetest.Need(h.Bucket.Bucket(name))(s.T), h.model.children[name]}
		s.handles = append(s.handles[:min(len(s.handles), 12)], h)
	}
	return h
}

// borrow checks lent bytes, now and again when the transaction ends.
func (s *session) borrow(what string, lent []byte, want string) {
	if lent == nil || string(lent) != want || cap(lent) != len(lent) {
		s.T.Fatalf("%s: got %.40q (nil %t, length %d, capacity %d), want %.40q; Err is %v",
			what, lent, lent == nil, len(lent), cap(lent), want, s.tx.Err())
	}
	s.loans = append(s.loans, loan{lent, want})
}

func (s *session) verifyLoans() {
	for _, l := range s.loans {
		if string(l.lent) != l.want {
			s.T.Fatalf("lent bytes changed from %.40q to %.40q", l.want, l.lent)
		}
	}
}

// allowed checks a call's error, and reports whether it was to succeed.
func (s *session) allowed(h handle, err, want error) bool {
	s.T.Helper()
	if h.model.deleted {
		want = drey.ErrBucketNotFound
		s.reached["stale handle"]++
	}
	if err != nil || want != nil {
		storetest.WantError(s.T, err, want)
	}
	return want == nil
}

func (s *session) read() {
	h := s.handle()
	choose(s.random,
		choice{10, func() { s.get(h, s.key()) }},
		choice{1, func() { s.scan(h, func(string) {}) }},
		choice{2, func() { s.openCursor(h) }},
		choice{10, s.moveCursor},
		choice{2, func() { s.count(h) }},
		choice{2, func() { s.readPart(h, s.key()) }},
	)
}

// count holds Count to the model. Estimate promises nothing for so few rows, but
// must neither fail nor disturb the transaction.
func (s *session) count(h handle) {
	span := s.span()
	if count, err := h.Count(span); s.allowed(h, err, nil) {
		storetest.WantEqual(s.T, fmt.Sprintf("Count of %q", span), count, int64(len(h.model.keys(span))))
	}
	if extent, err := h.Estimate(span); s.allowed(h, err, nil) && (extent.Keys < 0 || extent.Bytes < extent.Keys) {
		s.T.Fatalf("Estimate of %q gave %+v", span, extent)
	}
}

func (s *session) write() {
	h := s.handle()
	choose(s.random,
		choice{300, func() { s.writeKey(h, s.key()) }},
		choice{s.readWeight, s.read},
		choice{3, func() { s.scanAndWrite(h) }},
		choice{s.wipeWeight, func() { s.deleteRange(h) }},
		choice{6, func() { s.createBucket(h) }},
		choice{s.wipeWeight, func() { s.deleteBucket(h) }},
		choice{3, func() { s.moveBucket(h, s.handle()) }},
		choice{4, func() { s.changeSequence(h) }},
		choice{1, s.passTime},
	)
}

func (s *session) get(h handle, key string) {
	want, ok := h.model.rows[key]
	if value, err := h.Get([]byte(key)); s.allowed(h, err, storetest.Unless(ok, drey.ErrNotFound)) {
		s.borrow("Get "+key, value, want.value)
	}
	if has, err := h.Has([]byte(key)); s.allowed(h, err, nil) {
		storetest.WantEqual(s.T, "Has "+key, has, ok)
	}
	if at, err := h.Expiry([]byte(key)); s.allowed(h, err, storetest.Unless(ok, drey.ErrNotFound)) {
		storetest.WantEqual(s.T, "Expiry "+key, millis(at), want.expiry)
	}
}

func (s *session) put(h handle, key, value string) {
	k, v := []byte(key), []byte(value)
	if s.allowed(h, h.Put(k, v), nil) {
		h.model.rows[key] = modelRow{value: value}
	}
	clear(k)
	clear(v)
}

func (s *session) delete(h handle, key string) {
	if s.allowed(h, h.Delete([]byte(key)), nil) {
		delete(h.model.rows, key)
	}
}

func (s *session) writeKey(h handle, key string) {
	ttl := time.Duration(s.random.Int64N(int64(time.Second))) - 50*time.Millisecond
	lapse := func(value string) {
		h.model.rows[key] = modelRow{value, s.started.Add(ttl + time.Millisecond - 1).UnixMilli()}
		if ttl <= 0 {
			delete(h.model.rows, key)
		}
	}
	old, exists := h.model.rows[key]
	choose(s.random,
		choice{20, func() { s.put(h, key, s.value()) }},
		choice{1, func() { s.putStaged(h, key, s.someStaged()) }},
		choice{8, func() { s.delete(h, key) }},
		choice{s.expiryWeight, func() {
			if value := s.value(); s.allowed(h, h.PutTTL([]byte(key), []byte(value), ttl), nil) {
				lapse(value)
			}
		}},
		choice{s.expiryWeight / 2, func() {
			if s.allowed(h, h.Expire([]byte(key), s.started.Add(ttl)), storetest.Unless(exists, drey.ErrNotFound)) {
				lapse(old.value)
			}
		}},
		choice{1, func() {
			if s.allowed(h, h.Expire([]byte(key), time.Time{}), storetest.Unless(exists, drey.ErrNotFound)) {
				h.model.rows[key] = modelRow{value: old.value}
			}
		}},
	)
}

func (s *session) deleteRange(h handle) {
	span := s.span()
	err := h.Clear
	if len(span.Start)+len(span.End) > 0 {
		err = func() error { return h.DeleteRange(span) }
	}
	if s.allowed(h, err(), nil) {
		h.model.deleteRange(span)
	}
}

// scan goes over a range in some way, and calls visit at each row.
func (s *session) scan(h handle, visit func(key string)) {
	want := &modelCursor{bucket: h.model, span: s.span()}
	step, limit := want.next, storetest.OneOf(s.random, 1, 5, 30, 150)
	each := func(key, value []byte) bool {
		if !step() {
			s.T.Fatalf("a scan of %q went on to %q", want.span, key)
		}
		if s.borrow("scanned key", key, want.key); value != nil {
			s.borrow("scanned value", value, h.model.rows[want.key].value)
		}
		visit(want.key)
		limit--
		return limit > 0
	}
	choose(s.random,
		choice{3, func() { h.Scan(want.span)(each) }},
		choice{2, func() { step = want.prev; h.Backward(want.span)(each) }},
		choice{1, func() { h.Keys(want.span)(func(key []byte) bool { return each(key, nil) }) }},
	)
	if limit > 0 && step() {
		s.T.Fatalf("a scan of %q ended before %q; Err is %v", want.span, want.key, s.tx.Err())
	}
}

func (s *session) scanAndWrite(h handle) {
	idle := storetest.OneOf(s.random, 0, 10, 100)
	s.scan(h, func(key string) {
		choose(s.random,
			choice{idle, func() {}},
			choice{10, func() { s.writeKey(h, key) }},
			choice{3, func() { s.writeKey(h, key+"\x00") }},
			choice{5, func() { s.writeKey(s.handle(), s.key()) }},
			choice{2, s.moveCursor},
			choice{1, func() { s.count(h) }},
			choice{min(s.wipeWeight, 1), func() { s.deleteRange(h) }},
		)
	})
}

func (s *session) openCursor(h handle) {
	span := s.span()
	s.cursors = append(s.cursors[max(len(s.cursors)-2, 0):], pairedCursor{Cursor: h.Cursor(span), model: &modelCursor{bucket: h.model, span: span}})
}

func (s *session) moveCursor() {
	if len(s.cursors) == 0 {
		s.openCursor(s.handle())
	}
	c := &s.cursors[s.random.IntN(len(s.cursors))]
	s.verifyRow(c) // which outlives any write since the last move
	move := func(name string, times int, got, want func() bool) func() {
		return func() {
			for range times {
				from := c.model.key
				if landed := got(); landed != want() {
					s.T.Fatalf("%s from %q in %q gave %t at %q; the model is at %q", name, from, c.model.span, landed, c.Key(), c.model.key)
				}
				if c.value = c.model.bucket.rows[c.model.key].value; s.random.IntN(2) == 0 {
					s.verifyRow(c)
				}
			}
		}
	}
	key, times := s.key(), storetest.OneOf(s.random, 1, 1, 2, 8)
	choose(s.random,
		choice{1, move("First", 1, c.First, c.model.first)},
		choice{1, move("Last", 1, c.Last, c.model.last)},
		choice{3, move("Seek", 1, func() bool { return c.Seek([]byte(key)) }, func() bool { return c.model.seek(key) })},
		choice{6, move("Next", times, c.Next, c.model.next)},
		choice{5, move("Prev", times, c.Prev, c.model.prev)},
	)
}

func (s *session) verifyRow(c *pairedCursor) {
	if c.model.key != "" {
		s.borrow("cursor's key", c.Key(), c.model.key)
		storetest.WantEqual(s.T, "ValueSize", c.ValueSize(), int64(len(c.value)))
		s.borrow("cursor's value", c.Value(), c.value)
	} else if c.Key() != nil || c.Value() != nil {
		s.T.Fatalf("off a row, a cursor has %q = %q", c.Key(), c.Value())
	}
}

func (s *session) create(h handle, name string) (child handle, ok bool) {
	created, err := h.CreateBucket(name)
	if !s.allowed(h, err, nil) {
		return handle{}, false
	}
	if h.model.children[name] == nil {
		h.model.children[name] = newModelBucket()
	}
	return handle{created, h.model.children[name]}, true
}

func (s *session) createBucket(h handle) {
	if child, ok := s.create(h, s.name()); ok {
		s.handles = append(s.handles, child)
	}
}

func (s *session) deleteBucket(h handle) {
	if name := s.name(); s.allowed(h, h.DeleteBucket(name), nil) {
		h.model.deleteChild(name)
	}
}

func (s *session) moveBucket(from, to handle) {
	name := s.name()
	moved, err := from.model.children[name], from.MoveBucket(name, to.Bucket)
	switch {
	case moved == nil || to.model.deleted:
		storetest.WantError(s.T, err, drey.ErrBucketNotFound)
	case to.model.children[name] != nil:
		storetest.WantError(s.T, err, drey.ErrBucketExists)
	case moved.holds(to.model):
		storetest.WantMention(s.T, err, "itself")
	default:
		storetest.Must(s.T, err)
		delete(from.model.children, name)
		to.model.children[name] = moved
		s.reached["bucket moved"]++
	}
}

func (s *session) changeSequence(h handle) {
	if n := s.random.Uint64N(1000); n < 200 {
		if s.allowed(h, h.SetSequence(n), nil) {
			h.model.sequence = n
		}
	} else if next, err := h.NextSequence(); s.allowed(h, err, nil) {
		h.model.sequence++
		storetest.WantEqual(s.T, "NextSequence", next, h.model.sequence)
	}
}

// useQueue pushes at the end of a bucket, and pops from the front or the back.
// That leaves stretches of tombstones, which commits then prune.
func (s *session) useQueue(name string, pushes, pops int, fromBack bool) {
	h, _ := s.create(s.handles[0], name)
	for range pushes {
		s.pushed++
		s.put(h, string(storetest.Numbered(s.pushed)), storetest.OneOf(s.random, "job", "job", "job", s.value()))
	}
	keys := h.model.keys(storetest.All)
	if fromBack {
		slices.Reverse(keys)
	}
	for i := range pops {
		c := h.Cursor(storetest.All)
		found := fromBack && c.Last() || !fromBack && c.First()
		if storetest.WantEqual(s.T, "a row to pop", found, i < len(keys)); !found {
			return
		}
		s.borrow("popped key", c.Key(), keys[i])
		s.delete(h, keys[i])
	}
}
