package counting

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/storetest"
	"github.com/dreydb/drey/internal/texttest"
)

const keys = 6000

var language = texttest.New(1, 50)

// A scene is a store, and a transaction that writes to one of its buckets.
type scene struct {
	*storetest.Store
	t      *testing.T
	random *rand.Rand
	tx     drey.Tx
	bucket drey.Bucket
}

func newScene(t *testing.T, options drey.Options, tunings ...storetest.Tuning) *scene {
	smallTables := func(c *engine.Config) { c.Table.Rows, c.Cores = keys/5, 1 }
	s := &scene{t: t, random: rand.New(rand.NewPCG(1, 2))}
	s.Store = storetest.InMemory(t, options, append(tunings, storetest.Manual, smallTables)...)
	s.MustUpdate(func(tx drey.Tx) { // none of these may be counted
		for _, path := range []string{"before", "counted/child", "later"} {
			storetest.PutNumbered(t, storetest.CreatePath(t, tx, path), 200, 10)
		}
	})
	s.begin()
	return s
}

func (s *scene) begin() {
	s.tx = s.MustBegin(drey.Write)
	s.bucket = storetest.CreatePath(s.t, s.tx, "counted")
}

// commit does something between the transaction and the next.
func (s *scene) commit(then func()) {
	storetest.Must(s.t, s.tx.Commit())
	then()
	s.begin()
}

func (s *scene) flush()  { s.commit(func() { storetest.Need(s.Step())(s.t) }) }
func (s *scene) settle() { s.commit(s.MustCompact) }

// each does something to a share of the keys in a range, in random order.
func (s *scene) each(from, to int, share float64, do func(key []byte) error) {
	for _, i := range s.random.Perm(to - from)[:int(share*float64(to-from))] {
		storetest.Must(s.t, do(storetest.Numbered(from+i)))
	}
}

func (s *scene) put(from, to int, share float64, valueBytes int) {
	s.each(from, to, share, func(key []byte) error {
		return s.bucket.Put(key, language.Text(s.random, valueBytes/2+s.random.IntN(valueBytes)))
	})
}

func (s *scene) load() {
	s.put(0, keys, 1, 30)
	s.settle()
}

func between(from, to int) drey.Range {
	return drey.Range{Start: storetest.Numbered(from), End: storetest.Numbered(to)}
}

// wantWithin holds Count, and Estimate within a factor, to a scan of ranges of every size.
func (s *scene) wantWithin(factor float64) {
	s.t.Helper()
	before := make([]drey.Extent, keys+1)
	cursor := s.bucket.Cursor(storetest.All)
	more := cursor.First()
	for i := range keys {
		before[i+1] = before[i]
		if more && string(cursor.Key()) == string(storetest.Numbered(i)) {
			before[i+1] = drey.Extent{Keys: before[i].Keys + 1, Bytes: before[i].Bytes + int64(len(cursor.Key())+len(cursor.Value()))}
			more = cursor.Next()
		}
	}
	near := func(got, want int64) bool { return float64(max(got, want)) <= factor*float64(min(got, want)) }
	for _, size := range []int{keys, keys / 2, 1500, 500, 150, 60, 20, 1, 0} {
		for range 1 + min(keys/(size+1), 8) {
			from := s.random.IntN(keys - size + 1)
			r := between(from, from+size)
			if size == keys {
				r = storetest.All
			}
			want := drey.Extent{Keys: before[from+size].Keys - before[from].Keys, Bytes: before[from+size].Bytes - before[from].Bytes}
			storetest.WantEqual(s.t, fmt.Sprintf("Count of %q", r), storetest.Need(s.bucket.Count(r))(s.t), want.Keys)
			if got := storetest.Need(s.bucket.Estimate(r))(s.t); !near(got.Keys, want.Keys) || !near(got.Bytes, want.Bytes) {
				s.t.Errorf("Estimate of %q is %+v, want %+v within a factor of %v", r, got, want, factor)
			}
		}
	}
}

// Each history leaves under nine tenths of the rows of any range dead, or else all.
var histories = map[string]func(*scene){
	"nothing":    func(*scene) {},
	"own writes": func(s *scene) { s.put(0, keys, 1, 30) },
	"a memtable in order": func(s *scene) {
		for i := range keys {
			s.put(i, i+1, 1, 30)
		}
		s.commit(func() {})
	},
	"a memtable with overwrites and deletes": func(s *scene) {
		s.put(0, keys, 1, 30)
		s.commit(func() {})
		s.put(0, keys, 0.5, 30)
		s.each(0, keys, 0.6, s.bucket.Delete)
		s.commit(func() {})
	},
	"own writes over a base": func(s *scene) {
		s.load()
		s.put(0, keys, 0.5, 90)
		s.each(0, keys, 0.5, s.bucket.Delete)
	},
	"a few writes over a base": func(s *scene) {
		s.put(0, keys, 0.7, 30)
		s.settle()
		for range 2 {
			s.flush()
			s.put(0, keys, 0.005, 30)
			s.each(0, keys, 0.005, s.bucket.Delete)
			storetest.Must(s.t, s.bucket.DeleteRange(between(2000, 2100)))
		}
	},
	"many runs": func(s *scene) {
		for range 5 {
			s.put(0, keys, 0.2, 30)
			s.flush()
		}
	},
	"overwrites": func(s *scene) {
		for range 4 {
			s.put(0, keys, 1, 30)
			s.flush()
		}
	},
	"overwrites by smaller values": func(s *scene) {
		s.put(0, keys, 1, 200)
		s.settle()
		s.put(0, keys, 1, 4)
		s.flush()
	},
	"overwrites of most keys by smaller values": func(s *scene) {
		s.put(0, keys, 1, 200)
		s.settle()
		s.put(0, keys, 0.85, 4)
		s.flush()
	},
	"deletes": func(s *scene) {
		s.load()
		s.each(0, keys, 0.7, s.bucket.Delete)
		s.flush()
	},
	"deletes of absent keys": func(s *scene) {
		for i := range keys {
			s.put(i, i+1, float64(i%2), 30)
		}
		s.settle()
		for i := 0; i < keys; i += 2 {
			storetest.Must(s.t, s.bucket.Delete(storetest.Numbered(i)))
		}
		s.flush()
	},
	"a large range delete": func(s *scene) {
		s.load()
		storetest.Must(s.t, s.bucket.DeleteRange(between(100, keys-100)))
		s.flush()
	},
	"many range deletes": func(s *scene) {
		s.load()
		for i := 0; i < keys; i += 100 {
			storetest.Must(s.t, s.bucket.DeleteRange(between(i, i+70)))
		}
		s.commit(func() {})
	},
	"a clear and a few more": func(s *scene) {
		s.load()
		s.put(0, keys, 0.3, 30)
		s.commit(func() {})
		storetest.Must(s.t, s.bucket.Clear())
		s.put(0, keys, 0.02, 30)
		s.commit(func() {})
	},
	"a clear of own writes": func(s *scene) {
		s.put(0, keys, 0.5, 30)
		storetest.Must(s.t, s.bucket.Clear())
		s.put(0, keys, 0.2, 30)
	},
	"lapsed keys in tables": func(s *scene) {
		s.putLapsing()
		s.flush()
		s.commit(func() { s.Clock.Advance(70 * time.Second) })
	},
	"lapsed keys in a memtable": func(s *scene) {
		s.load()
		s.putLapsing()
		s.commit(func() { s.Clock.Advance(50 * time.Second) })
	},
	"large values": func(s *scene) {
		s.put(0, keys, 0.03, 10_000)
		s.flush()
		s.put(0, keys, 0.03, 10_000)
	},
}

// putLapsing writes every key, to lapse within 100 seconds.
func (s *scene) putLapsing() {
	s.each(0, keys, 1, func(key []byte) error {
		return s.bucket.PutTTL(key, language.Text(s.random, 30), time.Duration(1+s.random.IntN(100))*time.Second)
	})
}

func TestEstimateIsWithinTwiceAndThenWithinATenth(t *testing.T) {
	for name, history := range histories {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// The length of its name gives each history a setting that never changes.
			s := newScene(t, drey.Options{Compression: drey.Compression(len(name) % 3)})
			history(s)
			s.wantWithin(2)
			s.settle()
			s.wantWithin(1.1)
		})
	}
}

func TestEstimateSeesWhatATransactionHasSpilled(t *testing.T) {
	s := newScene(t, drey.Options{Compression: drey.FastCompression, EncryptionKey: storetest.SecretKey}, func(c *engine.Config) {
		c.BatchBytes, c.SpillBytes = 64<<10, 128<<10
	})
	s.load()
	tables := s.Disk.TablesCreated.Load()
	s.put(0, keys, 1, 60)
	s.each(0, keys, 0.4, s.bucket.Delete)
	storetest.WantAtLeast(t, "tables spilled", s.Disk.TablesCreated.Load()-tables, 2)
	s.wantWithin(2)
}

func TestAnOldSnapshotCountsNoneOfWhatCameLater(t *testing.T) {
	s := newScene(t, drey.Options{})
	s.put(0, keys, 0.3, 30)
	s.commit(func() {})
	old := s.MustBegin(drey.Read)
	s.put(0, keys, 1, 90)
	storetest.Must(t, s.tx.Commit())
	s.bucket = storetest.Need(old.Bucket("counted"))(t)
	s.wantWithin(2)
}
