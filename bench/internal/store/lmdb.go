//go:build lmdb

package store

// #cgo LDFLAGS: -llmdb
// #include <stdlib.h>
// #include "lmdb_calls.h"
import "C"

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"sync"
	"unsafe"

	"github.com/dreydb/drey/bench/internal/result"
)

func init() {
	var major, minor, patch C.int
	C.mdb_version(&major, &minor, &patch)
	Register(Kind{
		Name: "lmdb", Version: fmt.Sprintf("v%d.%d.%d", major, minor, patch),
		Settings: "MDB_NOTLS with read transactions renewed, MDB_NOMEMINIT, 1 TiB mapped, MDB_APPEND for sorted loads; one C call to a transaction",
		Role:     result.Rival, Default: []string{"point", "real"}, Buckets: true, Inert: true,
		Open: func(c Config) (Store, error) {
			s := &lmdbStore{config: c}
			return s, s.open()
		},
	})
}

// lmdbMapSize bounds the store, and costs only address space.
const lmdbMapSize = min(1<<40, math.MaxInt/2+1)

type lmdbStore struct {
	config  Config
	handle  *C.bench_store
	readers *lmdbReaders

	// Writers wait for this lock, since each would hold up a thread if it waited for LMDB's.
	writing sync.Mutex
	packed  lmdbOps
}

func lmdbError(code C.int) error {
	if code == 0 {
		return nil
	}
	return errors.New("lmdb: " + C.GoString(C.mdb_strerror(code)))
}

func cBytes(b []byte) *C.char { return (*C.char)(unsafe.Pointer(unsafe.SliceData(b))) }

func cBool(b bool) C.int {
	if b {
		return 1
	}
	return 0
}

func openLMDB(c Config) (*C.bench_store, error) {
	// Goroutines move between threads, so a read transaction must not be tied to one.
	flags := C.uint(C.MDB_NOTLS | C.MDB_NOMEMINIT)
	if c.Unsynced {
		flags |= C.MDB_NOSYNC
	}
	dir, name := C.CString(c.Dir), (*C.char)(nil)
	if c.Bucket {
		name = C.CString(bucketName)
	}
	defer C.free(unsafe.Pointer(dir))
	defer C.free(unsafe.Pointer(name))
	handle := (*C.bench_store)(C.malloc(C.sizeof_bench_store))
	*handle = C.bench_store{sorted: cBool(c.Sorted)}
	if err := lmdbError(C.bench_open(handle, dir, name, flags, lmdbMapSize)); err != nil {
		closeLMDB(handle)
		return nil, err
	}
	return handle, nil
}

func closeLMDB(handle *C.bench_store) {
	if handle.env != nil {
		C.mdb_env_close(handle.env)
	}
	C.free(unsafe.Pointer(handle))
}

func (s *lmdbStore) open() (err error) {
	s.handle, err = openLMDB(s.config)
	s.readers = &lmdbReaders{handle: s.handle}
	return err
}

// syncs asks the library whether it syncs a commit's data, and whether its meta page.
func (s *lmdbStore) syncs() []bool {
	var flags C.uint
	C.mdb_env_get_flags(s.handle.env, &flags)
	return []bool{flags&C.MDB_NOSYNC == 0, flags&(C.MDB_NOSYNC|C.MDB_NOMETASYNC) == 0}
}

// lmdbOps holds writes or keys for one call. They are copied end to end, because
// C may not be given Go memory that has pointers in it.
type lmdbOps struct {
	sizes []C.bench_op
	bytes []byte
}

func (o *lmdbOps) reset() { o.sizes, o.bytes = o.sizes[:0], o.bytes[:0] }

func (o *lmdbOps) add(op Op) {
	o.sizes = append(o.sizes, C.bench_op{key_size: C.size_t(len(op.Key)), value_size: C.size_t(len(op.Value)), remove: cBool(op.Delete)})
	o.bytes = append(append(o.bytes, op.Key...), op.Value...)
}

// lock makes the caller the writer, until it unlocks s.writing.
func (s *lmdbStore) lock() {
	s.writing.Lock()
	s.readers.endIdle()
	s.packed.reset()
}

func (s *lmdbStore) Put(key, value []byte) error {
	s.lock()
	defer s.writing.Unlock()
	return lmdbError(C.bench_put(s.handle, cBytes(key), C.size_t(len(key)), cBytes(value), C.size_t(len(value))))
}

func (s *lmdbStore) Write(ops []Op) error {
	s.lock()
	defer s.writing.Unlock()
	for _, op := range ops {
		s.packed.add(op)
	}
	return lmdbError(C.bench_write(s.handle, unsafe.SliceData(s.packed.sizes), C.size_t(len(ops)), cBytes(s.packed.bytes)))
}

// replace commits op if its key still has the value old, or is still missing if
// that is nil. It lets Go decide on a write without a call back from C.
func (s *lmdbStore) replace(op Op, old []byte) (done bool, err error) {
	s.lock()
	defer s.writing.Unlock()
	s.packed.add(op)
	s.packed.bytes = append(s.packed.bytes, old...)
	code := C.bench_replace(s.handle, s.packed.sizes[0], cBytes(s.packed.bytes), cBool(old != nil), C.size_t(len(old)))
	if code == C.BENCH_CHANGED {
		return false, nil
	}
	return code == 0, lmdbError(code)
}

func (s *lmdbStore) Modify(key []byte, change func([]byte) []byte) error {
	for {
		var old []byte
		if err := s.Get(key, func(value []byte) { old = bytes.Clone(value) }); err != nil {
			return err
		}
		if done, err := s.replace(Op{Key: key, Value: change(old)}, old); done || err != nil {
			return err
		}
	}
}

func (s *lmdbStore) Pop(visit func(key, value []byte)) error {
	for {
		var key, value []byte
		err := s.Scan(nil, 1, func(k, v []byte) { key, value = bytes.Clone(k), bytes.Clone(v) })
		if err != nil || key == nil {
			return err
		}
		done, err := s.replace(Op{Key: key, Delete: true}, value)
		if done {
			visit(key, value)
		}
		if done || err != nil {
			return err
		}
	}
}

// Settle appends the rows to a new file, which fills its pages as bbolt's copy
// does. LMDB's own compacting copy only leaves out the free pages.
func (s *lmdbStore) Settle() error {
	const dataFile = "data.mdb"
	next := s.config
	next.Dir = filepath.Join(s.config.Dir, "settling")
	if err := os.Mkdir(next.Dir, 0o755); err != nil {
		return err
	}
	packed, err := openLMDB(next)
	if err != nil {
		return err
	}
	err = lmdbError(C.bench_copy(s.handle, packed))
	closeLMDB(packed)
	if err != nil {
		return err
	}
	return errors.Join(s.Close(), os.Rename(filepath.Join(next.Dir, dataFile), filepath.Join(s.config.Dir, dataFile)), os.RemoveAll(next.Dir), s.open())
}

func (s *lmdbStore) Close() error {
	if s.handle != nil {
		s.readers.discard()
		closeLMDB(s.handle)
		s.handle = nil
	}
	return nil
}
