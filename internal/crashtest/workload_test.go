package crashtest

import (
	"errors"
	"fmt"
	"slices"
	"testing/synctest"
	"time"

	"github.com/dreydb/drey/internal/compress"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

// An activity is something that a store does.
type activity string

// These are no actions of their own, so a run notes when one has come about.
const (
	recovery     activity = "Open"
	grouping     activity = "a sync shared by several commits"
	flushing     activity = "a flush"
	merging      activity = "a merge"
	movingValues activity = "a merge that moves values"
	rekeying     activity = "a change of key"
	reserving    activity = "a write of the reserve's file"
	probing      activity = "a probe for a quota"
	displacing   activity = "a commit in the place of one in doubt"
)

var reserveActivities = map[faulty.Kind]activity{faulty.Write: reserving, faulty.Allocate: probing}

func (r *run) note(a activity) { r.locked(func() { r.noteLocked(a) }) }

func (r *run) noteLocked(a activity) {
	if r.seen != nil {
		r.seen[a] = true
	}
}

// An action is one thing that a user does to an open store. It may leave the
// store closed.
type action struct {
	name   activity
	weight int
	do     func(*run) error
}

var actions = []action{
	{"a small commit", 8, (*run).smallCommit},
	{"a commit of many rows", 5, func(r *run) error { return r.commit(r.changes(12)...) }},
	{"a commit of streamed values", 4, func(r *run) error { return r.commit(r.streamed()...) }},
	{"a staged value", 2, (*run).stagedCommit},
	{"a commit of sorted rows", 2, func(r *run) error { return r.commit(r.sorted()...) }},
	{"a commit of many deletes", 1, func(r *run) error { return r.commit(r.deletes()...) }},
	{"a spilled commit", 2, func(r *run) error { return r.commit(r.spilled()...) }},
	{"a commit that reads", 2, (*run).readingCommit},
	{"an optimistic commit", 2, (*run).optimisticCommit},
	{"a rollback", 1, (*run).rollback},
	{"a group commit", 4, (*run).groupCommit},
	{"background work", 7, (*run).work},
	{"a pause", 2, (*run).pause},
	{"a read", 2, (*run).read},
	{"Check", 1, (*run).check},
	{"Sync", 1, (*run).sync},
	{"Compact", 1, (*run).compact},
	{"a change of compression", 1, (*run).changeCompression},
	{"Close", 1, (*run).close},
	{"Rekey", 1, (*run).rekey},
	{"a swap of the folder", 1, (*run).swapFolder},
	{"a write to lent bytes", 1, (*run).alterLentBytes},
	{"a crash", 1, (*run).crash},
}

var lots = func() (lots []action) {
	for _, a := range actions {
		lots = append(lots, slices.Repeat([]action{a}, a.weight)...)
	}
	return lots
}()

// act opens the store if it is closed, and else does a random action.
func (r *run) act() error {
	a := action{name: recovery, do: (*run).open}
	if r.store != nil {
		a = pick(r.random, lots...)
	}
	r.locked(func() { r.doing = a.name })
	r.note(a.name)
	if err := a.do(r); err != nil {
		return fmt.Errorf("%s: %w", a.name, err)
	}
	return r.noteFormats()
}

func (r *run) perform(count int) error {
	for range count {
		if err := r.act(); err != nil {
			return err
		}
	}
	return nil
}

// put returns a change to a new value. In a store that compresses, most are words
// that a dictionary can learn. Any other is half noise and half zeros.
func (r *run) put(key, size int) change {
	value := make([]byte, size)
	if r.compression != compress.None && r.random.IntN(8) > 0 {
		for at := 0; at < size; {
			at += copy(value[at:], pick(r.random, "the oak and ", "the elm and ", "an ash tree ", "a nest "))
		}
	} else {
		for i := range (size + 1) / 2 {
			value[i] = byte(r.random.Uint32())
		}
	}
	return change{key: key, entry: entry{value, row.Never}}
}

func (r *run) anyKey() int { return r.random.IntN(keyCount) }

func (r *run) changes(count int) []change {
	changes := make([]change, count)
	for i := range changes {
		switch key, lot := r.anyKey(), r.random.IntN(40); {
		case lot < 1:
			changes[i] = deleteRange(key, min(key+pick(r.random, 1, 5, 40), keyCount))
		case lot < 8:
			changes[i] = deleteKey(key)
		case lot < 13:
			changes[i] = r.put(key, largeValueBytes+r.random.IntN(100))
		default:
			changes[i] = r.put(key, r.random.IntN(40))
		}
		if changes[i].value != nil && r.random.IntN(8) == 0 {
			changes[i].expiry = r.now + 1 + r.random.Int64N(3)
		}
	}
	return changes
}

func (r *run) streamed() []change {
	return append(r.changes(2), r.put(r.anyKey(), rideBytes+1+r.random.IntN(1500)))
}

func (r *run) spilled() []change { return r.changes(60 + r.random.IntN(pick(r.random, 20, 200))) }

// sorted makes tables that sink, since they overlap few others.
func (r *run) sorted() (changes []change) {
	first := r.random.IntN(keyCount - 12)
	for key := range 12 {
		changes = append(changes, r.put(first+key, largeValueBytes-10))
	}
	return changes
}

// deletes leaves enough tombstones in a row for a later commit to prune.
func (r *run) deletes() (changes []change) {
	first := r.random.IntN(keyCount - 34)
	for key := range 34 {
		changes = append(changes, deleteKey(first+key))
	}
	return changes
}

func (r *run) anyChanges() []change {
	return pick(r.random, r.streamed, r.streamed, r.sorted, r.spilled)()
}

func (r *run) smallCommit() error { return r.commit(r.changes(1 + r.random.IntN(3))...) }

// readingCommit scans between its writes, and so prunes the dead rows it passes.
func (r *run) readingCommit() error {
	txn, err := r.begin(pick(r.random, engine.Write, engine.Optimistic))
	if err != nil {
		return r.excuse(err)
	}
	first, second := pick(r.random, r.deletes, r.anyChanges)(), r.changes(3)
	err = write(txn, first)
	var found *state
	if err == nil {
		found, err = contents(txn)
	}
	if err == nil && r.states[r.last()].with(first).difference(found, r.now) >= 0 {
		err = errors.New("a transaction does not read what it and the last commit wrote")
	}
	if err != nil {
		return errors.Join(r.excuse(err), r.excuse(txn.Rollback()))
	}
	return r.finish(txn, append(first, second...), second)
}

// optimisticCommit lets much happen between a transaction's writes and its commit.
func (r *run) optimisticCommit() error {
	txn, err := r.begin(engine.Optimistic)
	if err != nil {
		return r.excuse(err)
	}
	changes := r.anyChanges()
	if err := write(txn, changes); err != nil {
		return errors.Join(r.excuse(err), r.excuse(txn.Rollback()))
	}
	if err := inOrder(r.smallCommit, pick(r.random, r.work, r.pause, r.compact)); err != nil {
		return errors.Join(err, txn.Rollback())
	}
	return r.finish(txn, changes, nil)
}

func (r *run) rollback() error {
	txn, err := r.begin(engine.Write)
	if err != nil {
		return r.excuse(err)
	}
	return errors.Join(r.excuse(write(txn, r.anyChanges())), r.excuse(txn.Rollback()))
}

// work does a few steps of background work.
func (r *run) work() error {
	for range 1 + r.random.IntN(4) {
		before, valueFiles := r.store.Stats(), r.valueFiles
		worked, err := r.store.Step()
		switch after := r.store.Stats(); {
		case after.Flushes > before.Flushes:
			r.note(flushing)
		case after.Merges > before.Merges && r.valueFiles > valueFiles:
			r.note(movingValues)
		case after.Merges > before.Merges:
			r.note(merging)
		}
		if !worked || err != nil {
			return r.excuse(err)
		}
	}
	return nil
}

// pause lets rows expire, the memtable grow old and the store fall idle.
func (r *run) pause() error {
	if ok, err := r.mayAge(); !ok {
		return err
	}
	r.locked(func() { r.now++ })
	time.Sleep(time.Minute)
	synctest.Wait() // for any timer of the store that is due at the same instant
	return r.work()
}

// crash goes on from a kill or a power cut, unless the disk is set to fail.
func (r *run) crash() error {
	if r.fault != nil {
		return nil
	}
	i := r.killImage(faulty.Op{})
	if r.random.IntN(2) == 0 {
		i = r.cutImage(r.random.Uint64(), faulty.Op{})
	}
	r.abandon()
	err := r.checkReleased()
	r.model = i.model
	r.mount(i.disk)
	return err
}
