//go:build lmdb

package store

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"
)

func newLMDB(t *testing.T, c Config) Store {
	kind, _ := Find("lmdb")
	c.Unsynced = true
	s, err := kind.Open(c)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func TestLMDBReadsMoreRowsThanOneCallHolds(t *testing.T) {
	s := newLMDB(t, Config{Dir: t.TempDir(), Sorted: true})
	var keys [][]byte
	var ops []Op
	for i := range 1024 {
		keys = append(keys, fmt.Appendf(nil, "%04d", i))
		ops = append(ops, Op{Key: keys[i], Value: keys[i]})
	}
	must(t, s.Write(ops[500:]))
	must(t, s.Write(ops[:500])) // These cannot be appended, whatever the hint says.
	must(t, s.Settle())
	for _, limit := range []int{1, 256, 257, 1024, math.MaxInt} {
		var got [][]byte
		must(t, s.Scan(nil, limit, func(_, value []byte) { got = append(got, bytes.Clone(value)) }))
		if !slices.EqualFunc(got, keys[:min(limit, len(keys))], bytes.Equal) {
			t.Errorf("a scan of up to %d rows gave %q", limit, got)
		}
	}
	got := make([][]byte, len(keys))
	must(t, s.GetMany(keys, func(i int, value []byte) { got[i] = bytes.Clone(value) }))
	if !slices.EqualFunc(got, keys, bytes.Equal) {
		t.Errorf("GetMany gave %q", got)
	}
}

func TestLMDBKeepsALentValueWhileOthersWrite(t *testing.T) {
	s, key := newLMDB(t, Config{Dir: t.TempDir()}), []byte("k")
	must(t, s.Put(key, make([]byte, 100)))
	var group sync.WaitGroup
	for reader := range 200 { // They outnumber the slots in LMDB's table of readers.
		group.Go(func() {
			err := s.Get(key, func(value []byte) {
				before := bytes.Clone(value)
				for i := range 5 {
					runtime.Gosched()
					if err := s.Put(key, bytes.Repeat([]byte{byte(reader + i)}, 100)); err != nil {
						t.Error(err)
					}
				}
				if !bytes.Equal(value, before) {
					t.Error("a value changed while it was lent")
				}
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
}

func TestAnIdleReaderDoesNotMakeLMDBGrow(t *testing.T) {
	sizeAfterPuts := func(read bool) int64 {
		dir, key := t.TempDir(), []byte("k")
		s := newLMDB(t, Config{Dir: dir})
		for i := range 200 {
			must(t, s.Put(key, key))
			if read && i == 0 {
				expectRows(t, s, "", 1, "k=k")
			}
		}
		info, err := os.Stat(filepath.Join(dir, "data.mdb"))
		must(t, err)
		return info.Size()
	}
	if with, without := sizeAfterPuts(true), sizeAfterPuts(false); with != without {
		t.Errorf("the file has %d bytes after a read, and %d without one", with, without)
	}
}

func TestLMDBUndoesATransactionThatFails(t *testing.T) {
	s := newLMDB(t, Config{Dir: t.TempDir()})
	if err := s.Write([]Op{{Key: []byte("a")}, {Key: make([]byte, 10_000)}}); err == nil {
		t.Error("a key beyond LMDB's limit was taken")
	}
	must(t, s.Put([]byte("b"), nil))
	expectRows(t, s, "", 10, "b=")
}
