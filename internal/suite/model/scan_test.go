package model

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/enginetest"
	"github.com/dreydb/drey/internal/storetest"
)

// A long scan takes whole blocks straight off a table, which the model test's
// dense layers seldom let it do.

var waysToReadBlocks = map[string]func(*testing.T) *storetest.Store{
	"mapped":   func(t *testing.T) *storetest.Store { return storetest.Tiny(t, drey.Options{}) },
	"unmapped": func(t *testing.T) *storetest.Store { return storetest.Tiny(t, drey.Options{}, enginetest.Unmapped) },
	"sealed": func(t *testing.T) *storetest.Store {
		options := drey.Options{EncryptionKey: storetest.SecretKey, Compression: drey.FastCompression}
		return storetest.Tiny(t, options, func(c *engine.Config) { c.Files.CacheBytes = 1024 })
	},
}

// sparse is a store's values by the number of their key, where nil is none.
type sparse struct {
	t      *testing.T
	random *rand.Rand
	values [][]byte
	key    func(i int) []byte
}

// pathKey has more in common with its neighbours than a merge compares at once, and
// less with keys further off.
func pathKey(i int) []byte {
	return fmt.Appendf(nil, "tenants/%d/customers/of/long/standing/%d/orders/by/number/%d", i/100, i/10%10, i%10)
}

func (m *sparse) put(tx drey.Tx, i int) {
	size, kind := m.random.IntN(12), m.random.IntN(40)
	if kind == 0 {
		size = enginetest.LargeValueBytes
	}
	m.values[i] = storetest.Noise(m.random.IntN(1000), size)
	if kind == 1 {
		storetest.Must(m.t, tx.PutTTL(m.key(i), m.values[i], time.Hour))
	} else {
		storetest.Must(m.t, tx.Put(m.key(i), m.values[i]))
	}
}

func (m *sparse) change(tx drey.Tx, i int) {
	switch i = min(max(i, 0), len(m.values)-1); m.random.IntN(4) {
	case 0:
		m.values[i] = nil
		storetest.Must(m.t, tx.Delete(m.key(i)))
	case 1:
		end := min(i+1+m.random.IntN(30), len(m.values))
		clear(m.values[i:end])
		storetest.Must(m.t, tx.DeleteRange(drey.Range{Start: m.key(i), End: m.key(end)}))
	default:
		m.put(tx, i)
	}
}

// next returns the first number from i up to end that has a value, or else end.
func (m *sparse) next(i, end int) int {
	for i < end && m.values[i] == nil {
		i++
	}
	return i
}

// scan checks a random range, from whose loop it now and then writes or scans.
func (m *sparse) scan(tx drey.Tx, nested bool) {
	at := m.random.IntN(len(m.values))
	end := at + m.random.IntN(len(m.values)-at+1)
	var lent, copies [][]byte
	for key, value := range tx.Scan(drey.Range{Start: m.key(at), End: m.key(end)}) {
		if at = m.next(at, end); at == end || !bytes.Equal(key, m.key(at)) || !bytes.Equal(value, m.values[at]) {
			m.t.Fatalf("got %s = %x, want row %d of those before %d", key, value, at, end)
		}
		storetest.WantEqual(m.t, "spare capacity", cap(key)+cap(value), len(key)+len(value))
		lent, copies = append(lent, key, value), append(copies, bytes.Clone(key), bytes.Clone(value))
		switch n := m.random.IntN(200); {
		case nested:
		case n == 0:
			m.scan(tx, true)
		case n < 4:
			m.change(tx, at-10+m.random.IntN(30))
		}
		at++
	}
	storetest.Must(m.t, tx.Err())
	storetest.WantEqual(m.t, "the first row not seen", m.next(at, end), end)
	storetest.WantEqual(m.t, "lent bytes are unchanged", bytes.Equal(bytes.Join(lent, nil), bytes.Join(copies, nil)), true)
}

// ranges scans ranges that mostly follow one another, and mostly to their ends.
func (m *sparse) ranges(tx drey.Tx) {
	for start := 0; start < len(m.values); {
		end := min(max(start-3+m.random.IntN(25), 0), len(m.values))
		span, most := drey.Range{Start: m.key(start), End: m.key(end)}, m.random.IntN(100)
		var got, want []string
		for at := m.next(start, end); at < end; at = m.next(at+1, end) {
			want = append(want, string(m.key(at))+string(m.values[at]))
		}
		walk := tx.Scan
		if m.random.IntN(10) == 0 {
			walk = tx.Backward
			slices.Reverse(want)
		}
		for key, value := range walk(span) {
			got = append(got, string(key)+string(value))
			if len(got) > most {
				break
			}
		}
		if !slices.Equal(got, want[:min(most+1, len(want))]) {
			m.t.Fatalf("rows %d to %d are %q, want %q", start, end, got, want)
		}
		if m.random.IntN(20) == 0 {
			storetest.WantEqual(m.t, "count", storetest.Need(tx.Count(span))(m.t), int64(len(want)))
		}
		start = max(end+[...]int{0, 0, 0, 1, 7, -2}[m.random.IntN(6)], 0)
	}
}

// seeks mostly looks at the one row that it lands on, and now and then steps from there.
func (m *sparse) seeks(tx drey.Tx) {
	const start, end = 50, 550
	c := tx.Cursor(drey.Range{Start: m.key(start), End: m.key(end)})
	for range 100 {
		sought := m.random.IntN(len(m.values))
		if m.random.IntN(10) > 0 {
			sought = m.next(sought, len(m.values))
		}
		at, scanned := m.next(min(max(sought, start), end), end), m.next(sought, len(m.values))
		onRow := c.Seek(m.key(sought))
		switch m.random.IntN(16) {
		case 0:
			onRow, at = c.Next(), m.next(min(at+1, end), end)
		case 1:
			for at--; at >= start && m.values[at] == nil; {
				at--
			}
			onRow = c.Prev()
		}
		if onRow != (start <= at && at < end) || onRow && (!bytes.Equal(c.Key(), m.key(at)) || !bytes.Equal(c.Value(), m.values[at])) {
			m.t.Fatalf("from row %d the cursor is on %q, want row %d", sought, c.Key(), at)
		}
		for key, value := range tx.Scan(drey.Range{Start: m.key(sought)}) {
			if !bytes.Equal(key, m.key(scanned)) || !bytes.Equal(value, m.values[scanned]) {
				m.t.Fatalf("a scan from row %d gives %q, want row %d", sought, key, scanned)
			}
			if m.random.IntN(16) > 0 {
				break
			}
			scanned = m.next(scanned+1, len(m.values))
		}
	}
}

func TestLongScansSeeSparseChanges(t *testing.T) {
	t.Parallel()
	for name, open := range waysToReadBlocks {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(storetest.Rounds(12)) {
				s, m := open(t), sparse{t, rand.New(rand.NewPCG(seed, 0)), make([][]byte, 600), storetest.Numbered}
				if seed%2 == 0 {
					m.key = pathKey
				}
				s.MustUpdate(func(tx drey.Tx) {
					for i := range m.values {
						m.put(tx, i)
					}
				})
				s.MustCompact()
				for range 20 {
					s.MustUpdate(func(tx drey.Tx) { m.scan(tx, false) })
					s.MustView(m.ranges)
					s.MustView(m.seeks)
					if m.random.IntN(2) == 0 {
						storetest.Need(s.Step())(t) // a new run, or part of a merge
					}
				}
			}
		})
	}
}

func TestLongScanEndsAtAnyRow(t *testing.T) {
	const count = 80
	s := storetest.Tiny(t, drey.Options{})
	s.MustUpdate(func(tx drey.Tx) { storetest.PutNumbered(t, tx, count, 10) })
	for last := 1; last <= count; last++ {
		s.MustCompact()
		tx, rows := s.MustBegin(drey.Read), 0
		storetest.WantEqual(t, "panic", storetest.ErrGiveUp, storetest.PanicOf(func() {
			for key := range tx.Scan(storetest.All) {
				if bytes.Equal(key, storetest.Numbered(last-1)) {
					panic(storetest.ErrGiveUp)
				}
			}
		}))
		for range tx.Scan(storetest.All) {
			if rows++; rows == last {
				tx.Rollback()
				// Its tables go, and their mappings with them.
				s.MustUpdate(func(tx drey.Tx) { storetest.PutNumbered(t, tx, count, 10) })
				s.MustCompact()
			}
		}
		storetest.WantEqual(t, "rows", rows, last)
	}
}

func TestLongScanStopsJustBeforeADamagedBlock(t *testing.T) {
	const count, size, rowsPerBlock = 150, 10, 8 // at the most
	for damaged := 0; damaged < count; damaged += 3 {
		s := storetest.Tiny(t, drey.Options{})
		s.MustUpdate(func(tx drey.Tx) { storetest.PutNumbered(t, tx, count, size) })
		s.MustCompact()
		s.Spoil(storetest.Noise(damaged, size))
		s.Open()
		rows := 0
		storetest.WantError(t, s.View(func(tx drey.Tx) error {
			for key := range tx.Keys(storetest.All) {
				storetest.WantEqual(t, "key", string(key), string(storetest.Numbered(rows)))
				rows++
			}
			return nil
		}), drey.ErrCorrupt)
		storetest.WantAtMost(t, "rows", rows, damaged)
		storetest.WantAtLeast(t, "rows", rows, damaged-rowsPerBlock)
	}
}

// The list of tables is decoded by whoever first needs it. A table that was
// decoded twice would leave a mapping open.
func TestFirstReadersAndWriterShareTheTables(t *testing.T) {
	const count, size = 500, 10
	s := storetest.Tiny(t, drey.Options{}, enginetest.Background)
	s.MustUpdate(func(tx drey.Tx) { storetest.PutNumbered(t, tx, count, size) })
	for round := range storetest.Rounds(30) {
		s.Reopen()
		var group sync.WaitGroup
		errs := make([]error, 4)
		for reader := range errs[1:] {
			group.Go(func() {
				for i := reader + round; i < count && errs[reader+1] == nil; i += 70 {
					if value, err := s.Get(storetest.Numbered(i)); !bytes.Equal(value, storetest.Noise(i, size)) {
						errs[reader+1] = errors.Join(err, fmt.Errorf("row %d is %x", i, value))
					}
				}
			})
		}
		if round%2 == 0 {
			group.Go(func() { errs[0] = s.Put(storetest.Numbered(round), storetest.Noise(round, size)) })
		}
		group.Wait()
		storetest.Must(t, errors.Join(errs...))
	}
}
