//go:build lmdb

package store

// #include <stdlib.h>
// #include "lmdb_calls.h"
import "C"

import (
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"
)

// lmdbReaders lends read transactions to goroutines.
//
// LMDB's values are valid only until their transaction ends. To lend one without
// a copy and still make one call, a transaction stays open after its read, and
// the reader's next call ends it. A writer ends those that are idle, or they
// would keep it from using freed pages again.
type lmdbReaders struct {
	handle   *C.bench_store
	recent   sync.Pool // It hints at the reader that this processor used last.
	leftOpen atomic.Bool
	all      [64]lmdbReader // LMDB's table has room for 126.
}

type lmdbReader struct {
	inUse sync.Mutex
	state *C.bench_reader // It is nil until the first use.
	keys  lmdbOps
	_     [128]byte // Two goroutines' readers must share no cache line.
}

func (p *lmdbReaders) borrow() *lmdbReader {
	if r, ok := p.recent.Get().(*lmdbReader); ok && r.inUse.TryLock() {
		return r
	}
	for ; ; runtime.Gosched() {
		for i := range p.all {
			r := &p.all[i]
			if !r.inUse.TryLock() {
				continue
			}
			if r.state == nil {
				r.state = (*C.bench_reader)(C.calloc(1, C.sizeof_bench_reader))
				r.state.store = p.handle
			}
			return r
		}
	}
}

func (p *lmdbReaders) giveBack(r *lmdbReader) {
	r.inUse.Unlock()
	p.recent.Put(r)
	if !p.leftOpen.Load() { // A store on every read would make readers contend.
		p.leftOpen.Store(true)
	}
}

func (p *lmdbReaders) endIdle() {
	if !p.leftOpen.Swap(false) {
		return
	}
	for i := range p.all {
		if r := &p.all[i]; r.inUse.TryLock() {
			if r.state != nil && r.state.open != 0 {
				C.bench_end(r.state)
			}
			r.inUse.Unlock()
		}
	}
}

// discard frees every reader. None may be in use, then or later.
func (p *lmdbReaders) discard() {
	for i := range p.all {
		if state := p.all[i].state; state != nil {
			C.bench_discard(state)
			C.free(unsafe.Pointer(state))
		}
	}
}

// lent returns bytes that lie in LMDB's map.
func lent(v *C.MDB_val) []byte { return unsafe.Slice((*byte)(v.mv_data), v.mv_size) }

func (s *lmdbStore) Get(key []byte, visit func([]byte)) error {
	r := s.readers.borrow()
	defer s.readers.giveBack(r)
	err := lmdbError(C.bench_get(r.state, cBytes(key), C.size_t(len(key))))
	if r.state.count > 0 {
		visit(lent(&r.state.values[0]))
	}
	return err
}

func (s *lmdbStore) GetMany(keys [][]byte, visit func(int, []byte)) error {
	r := s.readers.borrow()
	defer s.readers.giveBack(r)
	for first := 0; first < len(keys); first += C.BENCH_ROWS {
		count := min(len(keys)-first, C.BENCH_ROWS)
		r.keys.reset()
		for _, key := range keys[first : first+count] {
			r.keys.add(Op{Key: key})
		}
		if code := C.bench_get_many(r.state, cBool(first == 0), &r.keys.sizes[0], C.int(count), cBytes(r.keys.bytes)); code != 0 {
			return lmdbError(code)
		}
		for i := range count {
			if value := &r.state.values[i]; value.mv_data != nil {
				visit(first+i, lent(value))
			}
		}
	}
	return nil
}

// Scan makes one more call for each further BENCH_ROWS rows, so that a long scan
// needs no list of them all, and visits rows while they are in the processor's cache.
func (s *lmdbStore) Scan(start []byte, limit int, visit func(key, value []byte)) error {
	r := s.readers.borrow()
	defer s.readers.giveBack(r)
	code := C.bench_seek(r.state, cBytes(start), C.size_t(len(start)), C.int(min(limit, C.BENCH_ROWS)))
	for code == 0 {
		count := int(r.state.count)
		for i := range count {
			visit(lent(&r.state.keys[i]), lent(&r.state.values[i]))
		}
		limit -= count
		if limit == 0 || count < C.BENCH_ROWS {
			break
		}
		code = C.bench_next(r.state, C.int(min(limit, C.BENCH_ROWS)))
	}
	return lmdbError(code)
}
