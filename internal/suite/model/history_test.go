package model

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/anishathalye/porcupine"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/storetest"
)

// A history is what concurrent clients asked and were told. It is linearizable
// if each transaction can be given one moment, between its call and its return,
// at which it ran alone.
type history struct {
	clock, lastWrite atomic.Int64

	mu    sync.Mutex
	calls []porcupine.Operation
}

// registers has, for each key, the number of the write that it holds, or 0.
type registers [6]int64

type accessKind int

const (
	getKey accessKind = iota
	scanForward
	scanBackward
	putKey
	deleteKey
	deleteKeys
	accessKinds
)

// An access is one step of a transaction, on the keys from start up to end.
type access struct {
	kind       accessKind
	start, end int
	write      int64     // of putKey
	saw        registers // of a read, within its keys
}

// An attempt is a transaction. One that was not kept still read a snapshot.
type attempt struct {
	accesses []access
	kept     bool
}

var registerModel = porcupine.Model{
	Init: func() any { return registers{} },
	Step: func(before, input, _ any) (bool, any) {
		state, a := before.(registers), input.(attempt)
		for _, step := range a.accesses {
			if step.kind < putKey && !slices.Equal(step.saw[step.start:step.end], state[step.start:step.end]) {
				return false, before
			}
			for i := step.start; i < step.end && step.kind >= putKey; i++ {
				state[i] = step.write
			}
		}
		if !a.kept {
			return true, before
		}
		return true, state
	},
}

// registerValue is small, rides the log, or goes straight to a value file.
func registerValue(write int64) []byte {
	return append(fmt.Appendf(nil, "%08d", write), storetest.Noise(int(write), []int{0, 40, 150, 500}[write%4])...)
}

func (a *access) see(key, value []byte) error {
	i, _ := strconv.Atoi(string(key[len("key"):]))
	write, _ := strconv.ParseInt(string(value[:min(8, len(value))]), 10, 64)
	if i < a.start || i >= a.end || a.saw[i] != 0 || write <= 0 || !bytes.Equal(value, registerValue(write)) {
		return fmt.Errorf("%+v found %q = %.20q", *a, key, value)
	}
	a.saw[i] = write
	return nil
}

// keyed is a DB or a Tx.
type keyed interface {
	storetest.Getter
	storetest.Putter
	Delete(key []byte) error
}

func (a *access) onKey(in keyed) error {
	key := storetest.Numbered(a.start)
	switch a.kind {
	case putKey:
		return in.Put(key, registerValue(a.write))
	case deleteKey:
		return in.Delete(key)
	}
	value, err := in.Get(key)
	if err != nil {
		return storetest.Unless(errors.Is(err, drey.ErrNotFound), err)
	}
	return a.see(key, value)
}

func (a *access) in(tx drey.Tx) (err error) {
	a.saw = registers{}
	keys, scan := drey.Range{Start: storetest.Numbered(a.start), End: storetest.Numbered(a.end)}, tx.Scan
	switch a.kind {
	case getKey, putKey, deleteKey:
		return a.onKey(tx)
	case deleteKeys:
		return tx.DeleteRange(keys)
	case scanBackward:
		scan = tx.Backward
	}
	for key, value := range scan(keys) {
		err = errors.Join(err, a.see(key, value))
	}
	return err
}

func (h *history) access(kind accessKind, start, end int) access {
	a := access{kind: kind, start: start, end: end}
	if kind == putKey {
		a.write = h.lastWrite.Add(1)
	}
	return a
}

func (h *history) randomAccess(random *rand.Rand, kind accessKind) access {
	start, count := random.IntN(len(registers{})), 1
	if kind == scanForward || kind == scanBackward || kind == deleteKeys {
		count += random.IntN(len(registers{}) - start)
	}
	return h.access(kind, start, start+count)
}

// record adds a call that makes the accesses. A conflict or errGiveUp from it
// means that its writes were dropped.
func (h *history) record(accesses []access, call func() error) error {
	start := h.clock.Add(1)
	err := call()
	end := h.clock.Add(1)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.calls = append(h.calls, porcupine.Operation{Call: start, Return: end, Input: attempt{accesses, err == nil}})
	return storetest.Unless(errors.Is(err, storetest.ErrGiveUp) || errors.Is(err, drey.ErrConflict), err)
}

func (h *history) transact(run storetest.Transactor, accesses ...access) error {
	return h.record(accesses, func() error {
		return run(func(tx drey.Tx) (err error) {
			for i := range accesses {
				err = errors.Join(err, accesses[i].in(tx))
				runtime.Gosched()
			}
			return err
		})
	})
}

func (h *history) linearizable() bool { return porcupine.CheckOperations(registerModel, h.calls) }

// thenDo has a transactor do more before it commits.
func thenDo(run storetest.Transactor, more func(drey.Tx) error) storetest.Transactor {
	return func(fn func(drey.Tx) error) error {
		return run(func(tx drey.Tx) error { return errors.Join(fn(tx), more(tx)) })
	}
}

func giveUp(drey.Tx) error { return storetest.ErrGiveUp }

// outgrowTheLog makes a tiny store's transaction spill.
func outgrowTheLog(tx drey.Tx) (err error) {
	for i := 0; i < 60 && err == nil; i++ {
		err = tx.Put(append([]byte("~padding"), storetest.Numbered(i)...), storetest.Noise(i, 30))
	}
	return err
}

func (h *history) randomCall(db *drey.DB, random *rand.Rand) error {
	some := func(kinds accessKind) []access {
		accesses := make([]access, 1+random.IntN(4))
		for i := range accesses {
			accesses[i] = h.randomAccess(random, accessKind(random.IntN(int(kinds))))
		}
		return accesses
	}
	noRetry := func(fn func(drey.Tx) error) error {
		tx, err := db.Begin(drey.Optimistic)
		if err != nil {
			return err
		}
		return errors.Join(fn(tx), tx.Commit())
	}
	switch writer, n := storetest.OneOf(random, db.Update, db.Optimistic, noRetry), random.IntN(20); {
	case n < 7:
		one := []access{h.randomAccess(random, storetest.OneOf(random, getKey, getKey, putKey, putKey, deleteKey))}
		return h.record(one, func() error { return one[0].onKey(db) })
	case n < 11:
		return h.transact(db.View, some(putKey)...)
	case n < 12:
		return h.transact(thenDo(storetest.OneOf(random, db.Update, db.Optimistic), giveUp), some(accessKinds)...)
	case n < 13:
		return h.transact(thenDo(writer, outgrowTheLog), some(accessKinds)...)
	default:
		return h.transact(writer, append(some(accessKinds), h.randomAccess(random, putKey))...)
	}
}

func TestConcurrentHistoriesAreLinearizable(t *testing.T) {
	t.Parallel()
	const clients = 5
	for name, options := range map[string]drey.Options{
		"synced": {}, "NoSync": {NoSync: true}, "sealed": {EncryptionKey: storetest.SecretKey, Compression: drey.FastCompression},
	} {
		t.Run(name, func(t *testing.T) {
			s, h := storetest.Busy(t, options), new(history)
			// Others get to run while a commit is in the log and not yet durable.
			yield := func(string) { runtime.Gosched() }
			s.Disk.BeforeSync.Store(&yield)
			busyEnough := func(stats drey.Stats) bool { return min(stats.Flushes, stats.Merges, stats.Conflicts) >= 10 }
			for round := 0; round < storetest.Rounds(9) || !busyEnough(s.Stats()); round++ {
				storetest.WantAtMost(t, "rounds before ten flushes, merges and conflicts", round, 500)
				storetest.Together(t, clients, func(client int) (err error) {
					random := rand.New(rand.NewPCG(uint64(round), uint64(client)))
					for i := 0; i < 50 && err == nil; i++ {
						err = h.randomCall(s.DB, random)
					}
					return err
				})
			}
			s.Reopen()
			storetest.Must(t, h.transact(s.View, h.access(scanForward, 0, len(registers{}))))
			storetest.WantEqual(t, fmt.Sprintf("%d calls are linearizable", len(h.calls)), h.linearizable(), true)
		})
	}
}

// Each anomaly is staged through the real store, by a client that cheats. The
// same calls without the cheating must pass.
func TestHistoryCheckCatchesAnomalies(t *testing.T) {
	// split makes two accesses in one transaction, or cheats and lets another
	// client's transaction in between them.
	split := func(s *storetest.Store, h *history, cheat bool, accesses []access, others ...access) error {
		other := func() error { return h.transact(s.Update, others...) }
		if !cheat {
			return errors.Join(h.transact(s.Update, accesses...), other())
		}
		return h.record(accesses, func() error { return errors.Join(s.Update(accesses[0].in), other(), s.Update(accesses[1].in)) })
	}
	for name, stage := range map[string]func(s *storetest.Store, h *history, cheat bool) error{
		"a stale read": func(s *storetest.Store, h *history, cheat bool) error {
			old, view := s.MustBegin(drey.Read), s.View
			if cheat {
				view = func(fn func(drey.Tx) error) error { return fn(old) }
			}
			return errors.Join(h.transact(s.Update, h.access(putKey, 0, 1)), h.transact(view, h.access(getKey, 0, 1)))
		},
		"a lost commit": func(s *storetest.Store, h *history, cheat bool) error {
			update := func(fn func(drey.Tx) error) error {
				err := thenDo(s.Update, giveUp)(fn)
				return storetest.Unless(cheat, err)
			}
			return errors.Join(h.transact(update, h.access(putKey, 2, 3)), h.transact(s.View, h.access(scanBackward, 0, 4)))
		},
		"a torn snapshot": func(s *storetest.Store, h *history, cheat bool) error {
			return split(s, h, cheat, []access{h.access(getKey, 0, 1), h.access(getKey, 1, 2)}, h.access(putKey, 0, 1), h.access(putKey, 1, 2))
		},
		"a lost update": func(s *storetest.Store, h *history, cheat bool) error {
			return split(s, h, cheat, []access{h.access(getKey, 0, 1), h.access(putKey, 0, 1)}, h.access(getKey, 0, 1), h.access(putKey, 0, 1))
		},
		"a phantom": func(s *storetest.Store, h *history, cheat bool) error {
			return split(s, h, cheat, []access{h.access(scanForward, 0, 4), h.access(putKey, 1, 2)}, h.access(scanForward, 0, 4), h.access(putKey, 2, 3))
		},
	} {
		for _, cheat := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/cheat=%t", name, cheat), func(t *testing.T) {
				h := new(history)
				storetest.Must(t, stage(storetest.Tiny(t, drey.Options{}), h, cheat))
				storetest.WantEqual(t, "linearizable", h.linearizable(), !cheat)
			})
		}
	}
}
