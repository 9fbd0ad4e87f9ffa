package experiment

import (
	"bytes"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/dreydb/drey/bench/internal/data"
	"github.com/dreydb/drey/bench/internal/measure"
	"github.com/dreydb/drey/bench/internal/result"
	"github.com/dreydb/drey/bench/internal/store"
	"github.com/dreydb/drey/bench/internal/system"
)

const (
	streamInRow, streamColdRow, streamWarmRow, streamMiddleRow = "in", "out-cold", "out-warm", "middle-4KiB"
	putsAloneRow, putsBesideRow                                = "puts-alone", "puts-beside"
)

var streamKey = []byte("stream")

// streaming is one value that is too large for a slice.
type streaming struct {
	size     int64
	duration time.Duration
}

func streamCase(s Sizes) Case {
	st := streaming{s["large.stream"], s.duration("large.time")}
	step := Step{
		Rows: []string{streamInRow, streamColdRow, streamWarmRow, streamMiddleRow, putsAloneRow, putsBesideRow},
		Run:  st.run,
	}
	c := Case{Name: "stream", Disk: st.size + st.size/8, Steps: []Step{step}, Floor: step}
	for _, kind := range store.Kinds() {
		if kind.Role != result.Subject {
			c.NotByDefault = append(c.NotByDefault, kind.Name)
		}
	}
	return c
}

// pattern is endless noise, made of one block whose size no store's pieces divide.
type pattern []byte

func newPattern(seed uint64) pattern {
	block, random := make(pattern, 100_003), data.NewRandom(seed, 0)
	for i := range block {
		block[i] = byte(random.Below(256))
	}
	return block
}

func (p pattern) ReadAt(dst []byte, offset int64) (n int, _ error) {
	for n < len(dst) {
		n += copy(dst[n:], p[(offset+int64(n))%int64(len(p)):])
	}
	return n, nil
}

// withStager opens the store, or the floor.
func (e *Env) withStager(work func(store.Stager) error) error {
	if e.Store == FloorName {
		const logBytes = 4 << 20
		file, err := store.CreateFile(store.Config{Dir: e.Dir}, logBytes)
		if err != nil {
			return err
		}
		return errors.Join(work(file), file.Close())
	}
	return e.use(store.Config{}, func(s store.Store) error {
		stager, ok := s.(store.Stager)
		if !ok {
			return unavailable("it takes a value only as a slice")
		}
		return work(stager)
	})
}

func (st streaming) run(e *Env) error {
	value := io.NewSectionReader(newPattern(e.Seed), 0, st.size)
	if e.wants(streamInRow, streamColdRow, streamWarmRow, streamMiddleRow) {
		if err := e.once(func(e *Env) error { return st.inAndOut(e, value) }); err != nil {
			return err
		}
	}
	if !e.wants(putsAloneRow, putsBesideRow) {
		return nil
	}
	return e.once(func(e *Env) error {
		return e.withStager(func(s store.Stager) error { return st.putBeside(e, s, value) })
	})
}

func (st streaming) inAndOut(e *Env, value *io.SectionReader) error {
	err := watchStream(e, streamInRow, func(s store.Stager) error { return s.PutStream(streamKey, io.NewSectionReader(value, 0, st.size)) })
	if err != nil {
		return err
	}
	if err := system.Evict(e.Dir); err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	for _, name := range []string{streamColdRow, streamWarmRow} {
		if err := watchStream(e, name, func(s store.Stager) error { return s.GetStream(streamKey, readThrough) }); err != nil {
			return err
		}
	}
	return e.withStager(func(s store.Stager) error {
		got, want, random := make([]byte, 4<<10), make([]byte, 4<<10), data.NewRandom(e.Seed, 1)
		return e.repeat(st.duration, loop{row: streamMiddleRow, op: func() error {
			at := int64(random.Below(int(st.size/thousand)-len(got)/thousand-1)) * thousand
			return s.GetStream(streamKey, func(stored *io.SectionReader) error {
				_, wantErr := value.ReadAt(want, at)
				if _, err := stored.ReadAt(got, at); err != nil || stored.Size() == st.size && bytes.Equal(got, want) {
					return errors.Join(err, wantErr)
				}
				return wrong(streamKey, "has wrong bytes")
			})
		}})
	})
}

// watchStream records the time of work, and the memory from Open to Close.
func watchStream(e *Env, name string, work func(store.Stager) error) error {
	if err := system.Quiesce(e.Dir); err != nil {
		return err
	}
	var cost measure.Cost
	usage, err := e.watch(func() error {
		return e.withStager(func(s store.Stager) error { return cost.Add(func() error { return work(s) }) })
	})
	if err == nil {
		e.row(name).time("time", cost.Elapsed)
		e.row(name).memory(usage)
	}
	return err
}

func readThrough(stored *io.SectionReader) error {
	// Without its ReadFrom, io.Discard lets the buffer be used.
	_, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, stored, make([]byte, store.StreamBufferBytes))
	return err
}

// putBeside times small synced Puts, alone and then until the value is committed.
func (st streaming) putBeside(e *Env, s store.Stager, value io.Reader) error {
	if err := system.Quiesce(e.Dir); err != nil {
		return err
	}
	end := time.Now().Add(4 * st.duration)
	if err := timePuts(e.row(putsAloneRow), s, func() bool { return time.Now().After(end) }); err != nil {
		return err
	}
	var committed atomic.Bool
	var elapsed time.Duration
	err := together(2, func(worker int) error {
		if worker == 0 {
			return timePuts(e.row(putsBesideRow), s, committed.Load)
		}
		defer committed.Store(true)
		start := time.Now()
		err := s.PutStream(streamKey, value)
		elapsed = time.Since(start)
		return err
	})
	e.row(putsBesideRow).time("time of the stream", elapsed)
	return err
}

// timePuts makes a Put about every millisecond until it is done.
func timePuts(r row, s store.Putter, done func() bool) error {
	latencies, value := measure.NewLatencies(), make([]byte, 128)
	var key []byte
	for id := 0; id == 0 || !done(); id++ {
		time.Sleep(time.Millisecond)
		key = data.AppendHex(key[:0], id)
		start := time.Now()
		if err := s.Put(key, value); err != nil {
			return err
		}
		latencies.Record(time.Since(start))
	}
	r.time(result.P50, latencies.Percentile(50))
	r.time(result.P99, latencies.Percentile(99))
	r.time("slowest", latencies.Percentile(100))
	return nil
}
