package drey_test

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/enginetest"
)

// wantMoves runs a script such as "Seek(b):c Next:", in which each move is
// followed by the key that it must land on, if any.
func wantMoves(t *testing.T, c *drey.Cursor, script string) {
	t.Helper()
	for i, step := range strings.Fields(script) {
		name, want, _ := strings.Cut(step, ":")
		move := map[string]func() bool{"First": c.First, "Last": c.Last, "Next": c.Next, "Prev": c.Prev}[name]
		if key, ok := strings.CutPrefix(name, "Seek("); ok {
			move = func() bool { return c.Seek([]byte(strings.TrimSuffix(key, ")"))) }
		}
		if landed := move(); landed != (want != "") || string(c.Key()) != want || !landed && (c.Key() != nil || c.Value() != nil) {
			t.Fatalf("move %d of %q gave %t at %q = %q", i+1, script, landed, c.Key(), c.Value())
		}
	}
}

func TestCursorMoves(t *testing.T) {
	for _, c := range []struct {
		name   string
		span   drey.Range
		script string
	}{
		{"new Next is First", everything, "Next:b Next:d"},
		{"new Prev is Last", everything, "Prev:h Prev:f"},
		{"past the end", everything, "Last:h Next: Next: Prev:h"},
		{"before the start", everything, "First:b Prev: Prev: Next:b"},
		{"failed Seek", everything, "Seek(i): Next: Prev:h"},
		{"Seek", everything, "Seek(d):d Seek(e):f Seek():b"},
		{"turning around", everything, "Next:b Next:d Next:f Prev:d Next:f Next:h Prev:f"},
		{"Seek clamps", between("c", "h"), "Seek(a):d Prev: Seek(h): Prev:f Next:"},
		{"empty range", between("d", "d"), "First: Last: Next: Prev: Seek(d):"},
		{"inverted range", between("f", "b"), "Next: Prev: Seek(d): Last:"},
	} {
		t.Run(c.name, func(t *testing.T) {
			inEveryLayer(t, withRows("b=1 d=2 f=3 h=4"), func(t *testing.T, tx drey.Tx) { wantMoves(t, tx.Cursor(c.span), c.script) })
		})
	}
}

func TestCursorPastTheEndStaysThereAfterAPut(t *testing.T) {
	inEveryLayer(t, withRows("b=1"), func(t *testing.T, tx drey.Tx) {
		c := tx.Cursor(everything)
		wantMoves(t, c, "Next:b Next:")
		put(t, tx, "c=2")
		wantMoves(t, c, "Next: Prev:c")
	})
}

func TestCursorKeepsADeletedRow(t *testing.T) {
	inEveryLayer(t, withRows("a=1 b="+strings.Repeat("v", 500)+" c=3"), func(t *testing.T, tx drey.Tx) {
		c := tx.Cursor(everything)
		wantMoves(t, c, "Seek(b):b")
		must(t, tx.Delete(c.Key()))
		wantEqual(t, "row", string(c.Key())+string(c.Value()), "b"+strings.Repeat("v", 500))
		wantMoves(t, c, "Next:c Prev:a")
	})
}

func TestScanSeesWritesAheadAndRepeatsNothing(t *testing.T) {
	for name, c := range map[string]struct {
		scan          func(drey.Tx, drey.Range) iter.Seq2[[]byte, []byte]
		at, put, drop string
		want          string
	}{
		"forward":  {drey.Tx.Scan, "d", "a=x d=x e=x j=x", "f", "b=1 d=2 e=x h=4 j=x"},
		"backward": {drey.Tx.Backward, "h", "k=x h=x g=x b=x", "f", "j=5 h=4 g=x d=2 b=x"},
	} {
		t.Run(name, func(t *testing.T) {
			inEveryLayer(t, withRows("b=1 d=2 f=3 h=4 j=5"), func(t *testing.T, tx drey.Tx) {
				var seen []string
				for key, value := range c.scan(tx, everything) {
					if string(key) == c.at {
						put(t, tx, c.put)
						must(t, tx.Delete([]byte(c.drop)))
					}
					seen = append(seen, fmt.Sprintf("%s=%s", key, value))
				}
				wantEqual(t, "rows", strings.Join(seen, " "), c.want)
			})
		})
	}
}

func TestScanThatRewritesEveryRowMaySpill(t *testing.T) {
	inEveryLayer(t, func(t *testing.T, tx drey.Tx) { putNumbered(t, tx, 400, 10) }, func(t *testing.T, tx drey.Tx) {
		i := 0
		for key, value := range tx.Scan(everything) {
			wantEqual(t, "value", string(value), string(noise(i, 10)))
			must(t, tx.Put(key, noise(i, 130)))
			i++
		}
		wantNumbered(t, tx.Root(), 400, 130)
	})
}

func TestScanEndsWhenItsBucketIsCleared(t *testing.T) {
	inEveryLayer(t, withRows("a=1 b=2 c=3 d=4 e=5"), func(t *testing.T, tx drey.Tx) {
		seen := ""
		for key := range tx.Keys(everything) {
			if seen += string(key); seen == "abc" {
				must(t, tx.Clear())
			}
		}
		wantEqual(t, "keys", seen, "abc")
	})
}

func TestScanEndsWithItsTransaction(t *testing.T) {
	s := tinyStore(t, drey.Options{})
	put(t, s, "a=1 b=2 c=3 d=4 e=5")
	s.compact()
	for want := 1; want <= 5; want++ {
		tx, rows := s.begin(drey.Read), 0
		for range tx.Scan(everything) {
			if rows++; rows == want {
				tx.Rollback()
				wantRows(t, s.begin(drey.Read).Scan(between("a", "b")), "a=1") // may take over its slot
			}
		}
		wantEqual(t, "rows", rows, want)
	}
}

func TestScansNestAndMayBeRunTwice(t *testing.T) {
	inEveryLayer(t, withRows("a=1 b=2 c=3"), func(t *testing.T, tx drey.Tx) {
		scan, rows := tx.Scan(everything), 0
		for range scan {
			wantRows(t, scan, "a=1 b=2 c=3")
			rows++
		}
		wantEqual(t, "rows", rows, 3)
	})
}

func TestPanicInALoopCarriesOn(t *testing.T) {
	inEveryLayer(t, withRows("a=1 b=2 c=3 d=4"), func(t *testing.T, tx drey.Tx) {
		for _, at := range []string{"a", "d"} {
			wantEqual(t, "panic", errGiveUp, panicOf(func() {
				for key := range tx.Scan(everything) {
					if string(key) == at {
						panic(errGiveUp)
					}
				}
			}))
		}
		wantRows(t, tx.Scan(between("c", "")), "c=3 d=4")
	})
}

func TestKeysAndHasReadNoValue(t *testing.T) {
	s := tinyStore(t, drey.Options{})
	putNumbered(t, s, 20, 500)
	s.reopen()
	s.damaged = true
	for _, path := range s.paths(".values") {
		must(t, s.fs().Remove(path))
	}
	s.view(func(tx drey.Tx) {
		wantEqual(t, "keys", countKeys(tx.Root()), 20)
		wantEqual(t, "Has", need(tx.Has(numbered(3)))(t), true)
	})
	wantError(t, errorOf(s.Get(numbered(3))), drey.ErrCorrupt)
}

func TestPrefix(t *testing.T) {
	inEveryLayer(t, withRows("a= a\xff= a\xff\xff= b= \xff= \xff\xff="), func(t *testing.T, tx drey.Tx) {
		for prefix, want := range map[string]int{"": 6, "a": 3, "a\xff": 2, "\xff": 2, "\xff\xff\xff": 0, "c": 0} {
			wantEqual(t, fmt.Sprintf("keys with prefix %q", prefix), len(slices.Collect(tx.Keys(drey.Prefix([]byte(prefix))))), want)
		}
	})
}

// Counting the blocks that are read shows the cost of a pop without a timer.
func TestPoppingDoesNotWadeThroughEarlierPops(t *testing.T) {
	for name, end := range map[string]func(*drey.Cursor) bool{"queue": (*drey.Cursor).First, "stack": (*drey.Cursor).Last} {
		t.Run(name, func(t *testing.T) {
			const keys, pops = 1500, 1000
			s := tinyStore(t, drey.Options{NoSync: true}, enginetest.Unmapped, func(c *engine.Config) { c.Files.CacheBytes, c.MemtableBytes = 0, 1<<20 })
			s.update(func(tx drey.Tx) { putNumbered(t, tx, keys, 20) })
			s.compact()
			var reads [2]int64
			for i := range pops {
				before := s.disk.Reads.Load()
				s.update(func(tx drey.Tx) {
					c := tx.Cursor(everything)
					end(c)
					must(t, tx.Delete(c.Key()))
				})
				reads[2*i/pops] += s.disk.Reads.Load() - before
			}
			wantAtLeast(t, "reads by the early pops", reads[0], 1)
			wantAtMost(t, "reads by the late pops", reads[1], reads[0]*3/2)
			s.view(func(tx drey.Tx) { wantEqual(t, "keys", countKeys(tx.Root()), keys-pops) })
		})
	}
}

func TestPruningSparesAKeyPutInTheGap(t *testing.T) {
	for _, mode := range []drey.Mode{drey.Write, drey.Optimistic} {
		s := memoryStore(t, drey.Options{})
		s.update(func(tx drey.Tx) { putNumbered(t, tx, 100, 1) })
		s.update(func(tx drey.Tx) {
			for i := range 100 {
				must(t, tx.Delete(numbered(i)))
			}
		})
		w := need(s.Watch(everything))(t)
		s.wantRows("") // finds the gap
		tx := s.begin(mode)
		put(t, tx, "key000050=kept")
		must(t, tx.Commit())
		put(t, s, "z=1")
		s.wantRows("key000050=kept z=1")
		wantChanges(t, w, "key000050=kept; z=1;")
	}
}
