package crashtest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

// A damage changes a file's bytes, which are not empty. Nil deletes the file.
type damage struct {
	name  string
	times int
	do    func(data, otherFile []byte, random *rand.Rand) []byte
}

var damages = []damage{
	{"a flipped bit", 4, func(data, _ []byte, random *rand.Rand) []byte {
		// Rows lie at the front of a file, and are a small part of a tiny one.
		data[random.IntN(min(len(data), pick(random, 256, 1024, len(data))))] ^= 1 << random.IntN(8)
		return data
	}},
	{"a flipped bit near the end", 1, func(data, _ []byte, random *rand.Rand) []byte {
		data[len(data)-1-random.IntN(min(len(data), 32))] ^= 1 << random.IntN(8)
		return data
	}},
	{"a zeroed block", 2, func(data, _ []byte, random *rand.Rand) []byte {
		clear(anyBlock(data, anyBlockSize(random), random))
		return data
	}},
	{"two swapped blocks", 2, func(data, _ []byte, random *rand.Rand) []byte {
		size := anyBlockSize(random)
		a, b := anyBlock(data, size, random), anyBlock(data, size, random)
		for i := range min(len(a), len(b)) {
			a[i], b[i] = b[i], a[i]
		}
		return data
	}},
	{"another file's bytes", 1, func(_, otherFile []byte, _ *rand.Rand) []byte { return otherFile }},
	{"a cut", 1, func(data, _ []byte, random *rand.Rand) []byte { return data[:random.IntN(len(data))] }},
	{"a missing last byte", 1, func(data, _ []byte, _ *rand.Rand) []byte { return data[:len(data)-1] }},
	{"no bytes left", 1, func(data, _ []byte, _ *rand.Rand) []byte { return data[:0] }},
	{"deletion", 1, func(_, _ []byte, _ *rand.Rand) []byte { return nil }},
}

func anyBlockSize(random *rand.Rand) int { return pick(random, 64, 512, 4096) }

func anyBlock(data []byte, size int, random *rand.Rand) []byte {
	start := random.IntN(len(data)) / size * size
	return data[start:min(start+size, len(data))]
}

// A victim is a store to damage copies of.
type victim struct {
	image
	names     []string
	lastWrite faulty.Op // to the log, if the store was killed
}

func newVictim(s scenario, killed bool) (v victim, err error) {
	r := newRun(s)
	defer r.abandon()
	err = inOrder(func() error { return r.perform(12) }, r.ensureOpen,
		func() error { return r.commit(r.streamed()...) }, r.smallCommit, r.sync)
	if err != nil {
		return v, err
	}
	if killed {
		r.onStep = func(op faulty.Op) error {
			if op.Kind == faulty.Write && isKind(op, files.Log) {
				v.lastWrite = op
			}
			return nil
		}
		err = r.commit(r.put(0, 8))
	} else {
		err = r.close()
	}
	f, inspectErr := r.inspect()
	v.image, v.names = r.killImage(faulty.Op{}), f.names
	return v, errors.Join(err, inspectErr)
}

// damageEverything does every damage to every file of a closed or a killed store.
func damageEverything(s scenario, killed bool) error {
	v, err := newVictim(s, killed)
	if err != nil {
		return err
	}
	return v.sufferEverything()
}

func (v victim) sufferEverything() error {
	random := rand.New(rand.NewPCG(v.seed, 4))
	for _, name := range v.names {
		for _, d := range damages {
			for range d.times {
				if err := v.suffer(filepath.Join(storePath, name), d, random); err != nil {
					return fmt.Errorf("%s in %s (killed %t): %w", d.name, name, v.lastWrite.Path != "", err)
				}
			}
		}
	}
	return nil
}

func (v victim) suffer(path string, d damage, random *rand.Rand) error {
	r := v.copy().resume()
	whole, err := r.disk.ReadFile(path)
	other, otherErr := r.disk.ReadFile(filepath.Join(storePath, pick(random, v.names...)))
	if err := errors.Join(err, otherErr); err != nil || len(whole) == 0 {
		return err
	}
	switch damaged := d.do(bytes.Clone(whole), append([]byte{}, other...), random); {
	case damaged == nil:
		err = r.disk.RemoveFile(path)
	case bytes.HasPrefix(damaged, whole):
		return nil
	default:
		err = r.disk.WriteFile(path, damaged)
		if path == v.lastWrite.Path {
			r.acknowledged = v.surelyKept(whole, damaged)
		}
	}
	if err != nil {
		return err
	}
	// A value file has dead values, and a killed store has dead files and records.
	mustShow := v.lastWrite.Path == "" && filepath.Ext(path) != "."+string(files.Values)
	return r.examine(func() error { return r.readDamaged(mustShow) })
}

// surelyKept returns the last commit that must outlive damage to the newest log.
// Only a later record can show that a bad one had been synced, so damage that
// reaches the last record looks just like a crash while that was written.
func (v victim) surelyKept(whole, damaged []byte) int {
	start, end := int(v.lastWrite.Offset), int(v.lastWrite.Offset+v.lastWrite.Length)
	switch {
	case len(damaged) >= end && bytes.Equal(whole[start:end], damaged[start:end]):
		return v.last()
	case bytes.HasPrefix(damaged, whole[:start]):
		return v.last() - 1
	}
	return 0
}

func unlessCorrupt(err error) error {
	if errors.Is(err, seal.ErrCorrupt) {
		return nil
	}
	return err
}

// readDamaged wants the truth or ErrCorrupt from every read, also once a merge
// has had the chance to give damaged rows new checksums.
func (r *run) readDamaged(mustShow bool) (err error) {
	if r.store, err = r.openStore(r.random.IntN(4) == 0); err != nil {
		return unlessCorrupt(err)
	}
	failed, err := r.readWhatIsLeft()
	if err != nil {
		return err
	}
	switch err := r.store.Check(context.Background()); {
	case err == nil && (failed || mustShow):
		return errors.New("the store passes Check")
	case unlessCorrupt(err) != nil:
		return err
	}
	if err := unlessCorrupt(r.store.Compact(context.Background())); err != nil && !errors.Is(err, engine.ErrReadOnly) {
		return err
	}
	if _, err := r.readWhatIsLeft(); err != nil {
		return fmt.Errorf("after Compact: %w", err)
	}
	return unlessCorrupt(r.store.Close())
}

// readWhatIsLeft reads every key by itself, scans both ways and counts. All that
// it is given must fit one permitted state.
func (r *run) readWhatIsLeft() (failed bool, err error) {
	fitting := slices.Clone(r.states[r.acknowledged:])
	observe := func(key int, value []byte) {
		fitting = slices.DeleteFunc(fitting, func(s *state) bool {
			want := s[key].at(r.now).value
			return (want == nil) != (value == nil) || !bytes.Equal(want, value)
		})
	}
	reads := []func(*engine.Txn) error{
		func(txn *engine.Txn) error { return observeScan(txn, engine.Forward, observe) },
		func(txn *engine.Txn) error { return observeScan(txn, engine.Backward, observe) },
	}
	for _, keys := range [][2]int{{0, keyCount}, {keyCount / 3, keyCount / 2}} {
		reads = append(reads, func(txn *engine.Txn) error {
			count, err := txn.Count(row.Span{Start: keyNames[keys[0]], End: keyNames[keys[1]]})
			if err == nil {
				fitting = slices.DeleteFunc(fitting, func(s *state) bool { return s.countIn(keys[0], keys[1], r.now) != count })
			}
			return err
		})
	}
	for key := range keyCount {
		reads = append(reads, func(txn *engine.Txn) error {
			value, err := txn.Get(keyNames[key])
			if err == nil {
				observe(key, value)
			}
			return err
		})
	}
	for _, read := range reads {
		err := view(r.store, read)
		if failed = failed || err != nil; unlessCorrupt(err) != nil {
			return failed, err
		}
	}
	if len(fitting) == 0 {
		return failed, errors.New("reads gave wrong data or missed a key, with no error")
	}
	return failed, nil
}

// observeScan reports each key that a scan yields, and as nil each that it passes.
func observeScan(txn *engine.Txn, walk engine.Walk, observe func(key int, value []byte)) (err error) {
	next, step := 0, 1
	if walk == engine.Backward {
		next, step = keyCount-1, -1
	}
	passTo := func(name []byte) bool {
		for ; 0 <= next && next < keyCount; next += step {
			if bytes.Equal(name, keyNames[next]) {
				return true
			}
			observe(next, nil)
		}
		return false
	}
	txn.Scan(row.All, 0, walk, func(name, value []byte) bool {
		if !passTo(name) {
			err = fmt.Errorf("a scan yields %q, which is out of order or was never written", name)
			return false
		}
		observe(next, value)
		next += step
		return true
	})
	if err == nil && txn.Err() == nil {
		passTo(nil)
	}
	return err
}

func TestDamageToAClosedStore(t *testing.T) {
	forSeeds(t, 8, func(s scenario) error { return damageEverything(s, false) })
}

func TestDamageToAKilledStore(t *testing.T) {
	forSeeds(t, 8, func(s scenario) error { return damageEverything(s, true) })
}
