package dictionary

import (
	"bytes"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
)

var errDamaged = errors.New("damaged")

// fakeFile holds a dictionary and one packed string, and counts its reads.
type fakeFile struct {
	id                   ID
	stored, text, packed []byte
	err                  error
	reads, strictReads   atomic.Int32
}

func newFile() *fakeFile {
	e := trained(500, false)
	f := &fakeFile{id: e.ID, stored: e.Stored(), text: language.Text(seeded(12), 200)}
	f.packed, _ = e.Pack(nil, f.text)
	return f
}

func (f *fakeFile) ReadDictionary(strict bool) ([]byte, error) {
	f.reads.Add(1)
	if strict {
		f.strictReads.Add(1)
	}
	return f.stored, f.err
}

func (*fakeFile) Corruptf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", errDamaged, fmt.Sprintf(format, args...))
}

// use unpacks the file's string so many times, and returns how many reads that took.
func (f *fakeFile) use(t *testing.T, s *Source, times int) int {
	before, out := f.reads.Load(), make([]byte, len(f.text)+Slack)
	for range times {
		if size, err := s.Unpack(out, f.packed); err != nil || !bytes.Equal(out[:size], f.text) {
			t.Errorf("got %q and the error %v", out[:size], err)
			break
		}
	}
	return int(f.reads.Load() - before)
}

func TestFilesShareOneExpandedDictionaryUntilTheLastCloses(t *testing.T) {
	fills := 0
	c, f := &Cache{LimitBytes: 1 << 20, OnFill: func() { fills++ }}, newFile()
	first, second := c.Open(f.id, f), c.Open(f.id, f)
	f.use(t, first, usesBeforeExpanding-1)
	if c.Bytes() != 0 {
		t.Fatal("it is expanded before that pays")
	}
	f.use(t, first, 1)
	held := c.Bytes()
	if held < int64(len(f.stored)) || fills != 1 || f.strictReads.Load() != 1 {
		t.Fatalf("it holds %d bytes after %d fills and %d strict reads", held, fills, f.strictReads.Load())
	}
	first.Close()
	if reads := f.use(t, second, 200); reads != 0 || c.Bytes() != held {
		t.Errorf("another file took %d reads, and %d bytes became %d", reads, held, c.Bytes())
	}
	second.Close()
	if c.Bytes() != 0 || len(c.entries) != 0 {
		t.Errorf("%d bytes and %d entries are left", c.Bytes(), len(c.entries))
	}
}

func TestSweepMakesRoomForTheDictionaryThatIsWantedNow(t *testing.T) {
	old, wanted := newFile(), newFile()
	c := &Cache{LimitBytes: ExpandedBytes(int64(len(old.stored))) * 5 / 4}
	oldSource, wantedSource := c.Open(old.id, old), c.Open(wanted.id, wanted)
	old.use(t, oldSource, 100)
	c.Sweep()
	wanted.use(t, wantedSource, 100)
	if old.use(t, oldSource, 1) != 0 || wanted.use(t, wantedSource, 1) == 0 || c.Bytes() > c.LimitBytes {
		t.Fatalf("the cache, with %d bytes of %d, does not hold just the first", c.Bytes(), c.LimitBytes)
	}
	c.Sweep()
	c.Sweep()
	wanted.use(t, wantedSource, usesBeforeExpanding)
	if old.use(t, oldSource, 1) == 0 || wanted.use(t, wantedSource, 1) != 0 {
		t.Error("the unused dictionary has kept its place")
	}
}

func TestAStrictSourceReadsOnlyVerifiedCopiesAndSharesWhatItExpands(t *testing.T) {
	c, f := &Cache{LimitBytes: 1 << 20}, newFile()
	reads := f.use(t, c.Open(f.id, f).Strict(), 500)
	if reads > 2 || int(f.strictReads.Load()) != reads || c.Bytes() == 0 {
		t.Errorf("%d of %d reads were strict, and %d bytes are cached", f.strictReads.Load(), reads, c.Bytes())
	}
}

func TestASourceReportsEachFailureAndRecovers(t *testing.T) {
	for _, strict := range []bool{false, true} {
		f, other := newFile(), newFile()
		s, stored, errRead := (&Cache{LimitBytes: 1 << 20}).Open(f.id, f), f.stored, errors.New("unreadable")
		if strict {
			s = s.Strict()
		}
		wantError := func(packed []byte, want error) {
			t.Helper()
			for range 2 * usesBeforeExpanding {
				if _, err := s.Unpack(make([]byte, MaxBytes), packed); !errors.Is(err, want) {
					t.Fatalf("got the error %v, want %v", err, want)
				}
			}
		}
		f.err = errRead
		wantError(f.packed, errRead)
		f.err, f.stored = nil, other.stored
		wantError(f.packed, errDamaged)
		f.stored = stored[:len(stored)-1]
		wantError(f.packed, errDamaged)
		f.stored = stored
		wantError(f.packed[:len(f.packed)-2], errDamaged)
		f.use(t, s, 1)
	}
}

func TestTheCacheKeepsItsLimitUnderConcurrentUse(t *testing.T) {
	all := []*fakeFile{newFile(), newFile(), newFile()}
	c := &Cache{LimitBytes: 2 * ExpandedBytes(int64(len(all[0].stored)))}
	var workers sync.WaitGroup
	for worker := range 6 {
		workers.Go(func() {
			for round := range 20 {
				f := all[(worker+round)%len(all)]
				s := c.Open(f.id, f)
				f.use(t, s, usesBeforeExpanding+5)
				if held := c.Bytes(); held > c.LimitBytes {
					t.Errorf("it holds %d bytes of %d", held, c.LimitBytes)
				}
				c.Sweep()
				s.Close()
			}
		})
	}
	workers.Wait()
	if c.Bytes() != 0 {
		t.Errorf("%d bytes are left", c.Bytes())
	}
}
