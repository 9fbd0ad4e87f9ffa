package model

import (
	"errors"
	"io"
	"iter"
	"slices"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/enginetest"
	"github.com/dreydb/drey/internal/storetest"
)

// hugeBucket has the values that are too large to pass as a slice. No scan can pass
// one, so they keep to a bucket that nothing else chooses.
const hugeBucket = "huge"

type stagedValue struct {
	*drey.Staged
	value string
	in    *drey.DB
}

func (m *machine) stage(value string) stagedValue {
	m.reached["staged value"]++
	return stagedValue{storetest.Stage(m.T, m.DB, []byte(value)), value, m.DB}
}

// someStaged returns a new staged value, or one that an earlier write has put without
// committing it. Now and then it discards one.
func (s *session) someStaged() stagedValue {
	s.spare = slices.DeleteFunc(s.spare, func(v stagedValue) bool { return v.in != s.DB })
	s.staged, s.spare = append(s.staged, s.spare...), nil
	if len(s.staged) > 0 && s.random.IntN(2) == 0 {
		s.reached["staged value put again"]++
		return storetest.OneOf(s.random, s.staged...)
	}
	if len(s.staged) > 2 {
		s.staged[0].Discard()
		s.staged = s.staged[1:]
	}
	s.staged = append(s.staged, s.stage(s.value()))
	return s.staged[len(s.staged)-1]
}

func (s *session) putStaged(h handle, key string, staged stagedValue) {
	if s.allowed(h, h.PutStaged([]byte(key), staged.Staged), nil) {
		h.model.rows[key] = modelRow{value: staged.value}
	}
}

func (s *session) readPart(h handle, key string) {
	want, ok := h.model.rows[key]
	r, err := h.Reader([]byte(key))
	if !s.allowed(h, err, storetest.Unless(ok, drey.ErrNotFound)) {
		return
	}
	storetest.WantEqual(s.T, "size of "+key, r.Size(), int64(len(want.value)))
	from, got := s.random.IntN(len(want.value)+1), make([]byte, s.random.IntN(4*enginetest.PieceBytes))
	n, err := r.ReadAt(got, int64(from))
	if !errors.Is(err, io.EOF) {
		storetest.Must(s.T, err)
	}
	storetest.WantEqual(s.T, "part of "+key, string(got[:n]), want.value[from:min(from+len(got), len(want.value))])
}

func (m *machine) useHugeValues() {
	size := enginetest.WholeBytes + 1 + m.random.IntN(enginetest.PieceBytes)
	staged := m.stage(string(storetest.Noise(m.random.Int(), size/2)) + string(make([]byte, size-size/2)))
	defer staged.Discard()
	m.commit(func(s *session) {
		h, _ := s.create(s.handles[0], hugeBucket)
		for range 3 {
			s.useHugeKey(h, storetest.OneOf(s.random, "x", "y"), staged)
		}
	})
}

func (s *session) useHugeKey(h handle, key string, staged stagedValue) {
	old, exists := h.model.rows[key]
	if !exists {
		s.putStaged(h, key, staged)
		return
	}
	choose(s.random,
		choice{1, func() { s.putStaged(h, key, staged) }},
		choice{2, func() { s.delete(h, key) }},
		choice{2, func() {
			storetest.WantError(s.T, storetest.ErrorOf(h.Get([]byte(key))), drey.ErrValueSize)
			s.readPart(h, key)
			s.reached["huge value read"]++
		}},
		choice{2, func() {
			at := s.started.Truncate(time.Millisecond).Add(time.Second)
			storetest.Must(s.T, h.Expire([]byte(key), at))
			h.model.rows[key] = modelRow{old.value, millis(at)}
			s.reached["huge value given an expiry"]++
		}},
	)
}

// rowsOf yields all the rows of a bucket: by a scan, unless its model has a huge value.
func (b *modelBucket) rowsOf(t storetest.Tester, stored drey.Bucket) iter.Seq2[[]byte, []byte] {
	for _, row := range b.rows {
		if len(row.value) > enginetest.WholeBytes {
			return streamedRows(t, stored)
		}
	}
	return stored.Scan(storetest.All)
}

func streamedRows(t storetest.Tester, stored drey.Bucket) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		stored.Keys(storetest.All)(func(key []byte) bool { return yield(key, storetest.Need(storetest.ReadAll(stored, key))(t)) })
	}
}
