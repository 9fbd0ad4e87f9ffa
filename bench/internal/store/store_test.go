package store

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectRows(t *testing.T, s Store, start string, limit int, want string) {
	t.Helper()
	var from []byte
	if start != "" {
		from = []byte(start)
	}
	var rows []string
	must(t, s.Scan(from, limit, func(key, value []byte) { rows = append(rows, fmt.Sprintf("%s=%s", key, value)) }))
	if got := strings.Join(rows, " "); got != want {
		t.Errorf("Scan(%q, %d) = %q, want %q", start, limit, got, want)
	}
}

func TestEveryAdapterKeepsTheContract(t *testing.T) {
	for _, kind := range Kinds() {
		t.Run(kind.Name, func(t *testing.T) {
			if kind.Name == "badger-performance" {
				t.Skip("it differs from badger only in reserving 4 GiB")
			}
			config := Config{Dir: t.TempDir(), Bucket: kind.Buckets, Churn: true}
			s, err := kind.Open(config)
			must(t, err)
			var ops []Op
			for _, key := range []string{"d", "b", "a", "c"} {
				ops = append(ops, Op{Key: []byte(key), Value: []byte(strings.ToUpper(key))})
			}
			must(t, errors.Join(s.Write(ops), s.Put([]byte("e"), []byte("E")), s.Write([]Op{{Key: []byte("c"), Delete: true}})))

			var seen []string
			see := func(value []byte) { seen = append(seen, string(value)) }
			must(t, errors.Join(s.Get([]byte("b"), see), s.Get([]byte("c"), see)))
			must(t, s.GetMany([][]byte{[]byte("c"), []byte("e")}, func(i int, value []byte) { see(fmt.Append(nil, i, string(value))) }))
			must(t, s.Pop(func(key, value []byte) { see(slices.Concat(key, value)) }))
			if want := []string{"B", "1E", "aA"}; !slices.Equal(seen, want) {
				t.Errorf("saw %q, want %q", seen, want)
			}
			expectRows(t, s, "c", 1, "d=D")
			must(t, errors.Join(s.Settle(), s.Close()))

			s, err = kind.Open(config)
			must(t, err)
			expectRows(t, s, "", 10, "b=B d=D e=E")
			if m, ok := s.(Modifier); ok {
				exclaim := func(old []byte) []byte { return slices.Concat(old, []byte("!")) }
				must(t, errors.Join(m.Modify([]byte("e"), exclaim), m.Modify([]byte("f"), exclaim)))
				expectRows(t, s, "e", 10, "e=E! f=!")
			}
			must(t, s.Close())
		})
	}
}

func TestRivalsSyncUnlessToldNotTo(t *testing.T) {
	for _, kind := range Kinds() {
		for _, unsynced := range []bool{false, true} {
			if kind.Role != "rival" || kind.Name == "badger-performance" {
				continue
			}
			s, err := kind.Open(Config{Dir: t.TempDir(), Unsynced: unsynced})
			must(t, err)
			var syncs []bool
			switch s := s.(type) {
			case *badgerStore:
				syncs = []bool{s.db.Opts().SyncWrites}
			case *boltStore:
				syncs = []bool{!s.db.NoSync, !s.db.NoGrowSync}
			case *pebbleStore:
				syncs = []bool{s.commit.Sync}
			case interface{ syncs() []bool }:
				syncs = s.syncs()
			}
			if len(syncs) == 0 || slices.Contains(syncs, unsynced) {
				t.Errorf("%s with Unsynced %t: its sync settings are %v", kind.Name, unsynced, syncs)
			}
			must(t, s.Close())
		}
	}
}

func TestTunedStoresLoseNoConcurrentUpdate(t *testing.T) {
	const writers, times = 4, 10
	for _, name := range []string{"badger-tuned", "bbolt-tuned", "lmdb"} {
		kind, built := Find(name)
		if !built && name == "lmdb" {
			continue
		}
		s, err := kind.Open(Config{Dir: t.TempDir(), Unsynced: true, Modifying: true})
		must(t, err)
		ExpectWriters(s, writers)
		var group sync.WaitGroup
		for range writers {
			group.Go(func() {
				for range times {
					err := s.(Modifier).Modify([]byte("k"), func(old []byte) []byte {
						runtime.Gosched()
						return slices.Concat(old, []byte("!"))
					})
					if err != nil {
						t.Error(err)
					}
				}
			})
		}
		group.Wait()
		expectRows(t, s, "", 1, "k="+strings.Repeat("!", writers*times))
		must(t, s.Close())
	}
}

func TestBadgerRefusesALargeTransaction(t *testing.T) {
	kind, _ := Find("badger")
	s, err := kind.Open(Config{Dir: t.TempDir()})
	must(t, err)
	value := make([]byte, 100_000)
	var ops []Op
	for i := range 250 {
		ops = append(ops, Op{Key: fmt.Append(nil, i), Value: value})
	}
	if err := s.Write(ops); !errors.Is(err, ErrRefused) {
		t.Errorf("25 MB in one transaction: %v, want a refusal", err)
	}
	must(t, s.Close())
}
