package model

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/enginetest"
	"github.com/dreydb/drey/internal/storetest"
	"github.com/dreydb/drey/internal/vfs"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

// TestModel meets altered bytes now and then. Here they come at every step.
func TestModelWithAlteredBytes(t *testing.T) {
	t.Parallel()
	reached := map[string]int{}
	rapid.Check(t, func(t *rapid.T) {
		m := newMachine(t, reached, &mergeReasons{})
		for range 6 {
			m.random = drawRandom(t)
			m.alterLentBytes()
		}
	})
	storetest.WantAtLeast(t, "calls that refused altered bytes", reached["altered bytes refused"], 1)
}

// A stranger is a closed store that was moved to a path that the machine's once had.
type stranger struct {
	dir   string
	files map[string]string
}

func (m *machine) filesIn(dir string) map[string]string {
	files := map[string]string{}
	for _, name := range storetest.Need(m.disk.List(dir))(m.T) {
		files[name] = string(storetest.Need(m.disk.ReadFile(path.Join(dir, name)))(m.T))
	}
	return files
}

// beside opens another store on the machine's disk, for the caller to close.
func (m *machine) beside(dir string, readOnly bool) *drey.DB {
	other := storetest.Store{Dir: dir, Disk: m.Disk, Tunings: []storetest.Tuning{enginetest.Tiny}}
	return storetest.Need(other.OpenWith(drey.Options{ReadOnly: readOnly, EncryptionKey: m.Options.EncryptionKey, Now: m.Clock.Now}))(m.T)
}

// swapFolder renames the open store's folder aside, and moves a stranger to its path.
func (m *machine) swapFolder() {
	const incoming = "/incoming"
	other := m.beside(incoming, false)
	storetest.PutNumbered(m.T, other, 3, 500)
	storetest.Must(m.T, other.Close())
	dir, files := m.Dir, m.filesIn(incoming)
	m.Dir += "'"
	storetest.Must(m.T, errors.Join(m.disk.Rename(dir, m.Dir), m.disk.Rename(incoming, dir)))
	m.strangers = append(m.strangers, stranger{dir, files})
	m.reached["folder swapped"]++
	if m.random.IntN(2) == 0 {
		storetest.Must(m.T, m.backUp())
	}
}

func (m *machine) wantStrangersUntouched() {
	for _, s := range m.strangers {
		storetest.WantEqual(m.T, "the store that was moved to "+s.dir+" is untouched", maps.Equal(m.filesIn(s.dir), s.files), true)
	}
}

// wantCopy compares another store with the model, and closes it.
func (m *machine) wantCopy(db *drey.DB, want *modelBucket) {
	storetest.Must(m.T, db.View(func(tx drey.Tx) error {
		wantBucket(m.T, tx.Root(), want.at(m.Clock.Now()))
		return nil
	}))
	storetest.Must(m.T, db.Close())
}

// backUp returns the error of a backup, and verifies one that has none.
func (m *machine) backUp() error {
	err := m.Backup(context.Background(), "/backup")
	if err == nil {
		m.wantCopy(m.beside("/backup", true), m.committed)
		m.reached["backup"]++
	}
	return err
}

// dump returns the error of WriteTo, and verifies a stream that has none.
func (m *machine) dump(tx drey.Tx, want *modelBucket) error {
	var stream bytes.Buffer
	if _, err := tx.WriteTo(&stream); err != nil {
		return err
	}
	restored := storetest.Need(drey.Open("", &drey.Options{InMemory: true, Now: m.Clock.Now}))(m.T)
	storetest.Must(m.T, storetest.Restore(restored, stream.Bytes()))
	m.wantCopy(restored, want)
	return nil
}

// writeBlindly writes to the root and its model, and reads nothing. Many writes spill.
func (m *machine) writeBlindly(tx drey.Tx, model *modelBucket) (err error) {
	for left := storetest.OneOf(m.random, 1, 5, 20, 150); left > 0 && err == nil; left-- {
		if key, value := m.key(), m.value(); m.random.IntN(4) == 0 {
			delete(model.rows, key)
			err = tx.Delete([]byte(key))
		} else {
			model.rows[key] = modelRow{value: value}
			err = tx.Put([]byte(key), []byte(value))
		}
	}
	return err
}

// attempt runs a transaction that may fail, and keeps its model if it commits.
func (m *machine) attempt(work func(drey.Tx, *modelBucket) error) error {
	var model *modelBucket
	err := storetest.OneOf(m.random, m.Update, m.Optimistic)(func(tx drey.Tx) error {
		model = m.committed.at(m.Clock.Now())
		return work(tx, model)
	})
	if err == nil {
		m.committed = model
	}
	return err
}

// alterLentBytes writes to bytes that a transaction lends, and then tries each way
// in which they could get a new checksum. Reads may be wrong until the store is reopened.
func (m *machine) alterLentBytes() {
	m.endSnapshots()
	// A real mapping is read-only, so only bytes on the heap can be altered.
	m.Tunings = append(m.Tunings, enginetest.Unmapped, func(c *engine.Config) { c.CheckBytes = false })
	m.Reopen()
	m.replicas = nil
	for range m.random.IntN(4) {
		m.transact()
	}
	var altered []string
	refused := func(err error) {
		if err != nil {
			storetest.WantError(m.T, err, drey.ErrCorrupt)
			m.reached["altered bytes refused"]++
		}
	}
	launder := func(tx drey.Tx, model *modelBucket) error {
		switch m.random.IntN(4) {
		case 0:
			return m.dump(tx, model)
		case 1:
			return m.expireAll(tx, model, altered)
		case 2:
			return passDeadRows(tx, model, altered)
		}
		return m.writeBlindly(tx, model)
	}
	if m.random.IntN(2) == 0 {
		m.MustView(func(tx drey.Tx) { altered = m.alter(tx) })
	} else {
		refused(m.attempt(func(tx drey.Tx, model *modelBucket) error {
			storetest.Must(m.T, m.writeBlindly(tx, model))
			altered = m.alter(tx)
			return launder(tx, model)
		}))
	}
	for range m.random.IntN(5) {
		choose(m.random,
			choice{4, func() { refused(m.attempt(launder)) }},
			choice{1, func() { refused(m.backUp()) }},
			choice{1, m.workInBackground},
			choice{1, m.MustCompact},
		)
	}
	m.reopenChanged()
	m.readLatest()
}

// alter flips a bit in a few keys and values of the root. It returns their keys,
// as they were and as they have become.
//
// That is a race by design, since a background merge may be sampling the same cached
// block, so the detector is not told of it.
//
//go:norace
func (m *machine) alter(tx drey.Tx) (keys []string) {
	var rows [][2][]byte
	for key, value := range tx.Scan(storetest.All) {
		rows = append(rows, [2][]byte{key, value})
	}
	for range min(len(rows), storetest.OneOf(m.random, 1, 1, 8)) {
		row := storetest.OneOf(m.random, rows...)
		keys = append(keys, string(row[0]))
		if lent := row[m.random.IntN(2)]; len(lent) > 0 {
			lent[storetest.OneOf(m.random, len(lent)-1, m.random.IntN(len(lent)))] ^= 1 << storetest.OneOf(m.random, 0, m.random.IntN(8))
		}
		keys = append(keys, string(row[0]))
	}
	return keys
}

// passDeadRows buries the first of the keys among tombstones, one of them for what
// it has become, and scans. That makes the commit prune where the key seems not to be.
func passDeadRows(tx drey.Tx, model *modelBucket, keys []string) error {
	if len(keys) == 0 || keys[0] == keys[1] {
		return nil
	}
	doomed := []string{keys[1]}
	for i := range 34 {
		doomed = append(doomed, fmt.Sprint(keys[0], "\x00", i))
	}
	for _, key := range doomed {
		delete(model.rows, key)
		if err := tx.Delete([]byte(key)); err != nil {
			return err
		}
	}
	storetest.CountKeys(tx.Root())
	return tx.Err()
}

// expireAll makes keys last for ever, which writes their values again.
func (m *machine) expireAll(tx drey.Tx, model *modelBucket, keys []string) error {
	for _, key := range keys {
		err := tx.Expire([]byte(key), time.Time{})
		if errors.Is(err, drey.ErrCorrupt) {
			return err
		}
		old, exists := model.rows[key]
		if storetest.WantError(m.T, err, storetest.Unless(exists, drey.ErrNotFound)); exists {
			model.rows[key] = modelRow{value: old.value}
		}
	}
	return nil
}

// endureShortage fails random calls of the disk for a while. The store must then
// go on as before, with no reopening.
func (m *machine) endureShortage() {
	var mu sync.Mutex
	random, odds := rand.New(rand.NewPCG(m.random.Uint64(), 0)), storetest.OneOf(m.random, 3, 15, 60)
	m.replicas, m.wasShort = nil, true
	m.disk.SetHook(func(op faulty.Op) error {
		mu.Lock()
		defer mu.Unlock()
		return storetest.Unless(op.Kind == faulty.Close || random.IntN(odds) > 0, vfs.ErrShortage)
	})
	failed := func(err error) bool {
		if err != nil && (!errors.Is(err, vfs.ErrShortage) || errors.Is(err, drey.ErrCorrupt)) {
			m.T.Fatalf("a shortage gave the error %v", err)
		}
		return err != nil
	}
	inDoubt := false
	for range 6 {
		var err error
		choose(m.random,
			choice{5, func() { err = m.attempt(m.writeBlindly) }},
			choice{1, func() { err = m.Compact(context.Background()) }},
			choice{1, func() { err = m.Check(context.Background()) }},
			choice{1, func() { err = m.Sync() }},
			choice{1, func() { err = m.Backup(context.Background(), "/backup") }},
		)
		if failed(err) {
			m.reached["refused for a shortage"]++
			inDoubt = inDoubt || strings.Contains(fmt.Sprint(err), "may or may not have taken effect")
		}
	}
	m.disk.SetHook(nil)

	resume := func(tx drey.Tx, model *modelBucket) error {
		if inDoubt { // the crash tests know what such a commit may leave
			return m.rewriteRoot(tx, model)
		}
		return m.writeBlindly(tx, model)
	}
	// A goroutine of the store may still be about to report a call that failed.
	storetest.Eventually(m.T, "writes to resume", func() bool {
		err := m.attempt(resume)
		if m.manual {
			storetest.Must(m.T, err)
		}
		return !failed(err)
	})
	m.readLatest()
	m.startReplicas()
}

// rewriteRoot makes the root's rows those of the model, with no expiry.
func (m *machine) rewriteRoot(tx drey.Tx, model *modelBucket) error {
	err := tx.Clear()
	for _, key := range model.keys(storetest.All) {
		if model.rows[key] = (modelRow{value: model.rows[key].value}); err == nil {
			err = tx.Put([]byte(key), []byte(model.rows[key].value))
		}
	}
	return err
}
