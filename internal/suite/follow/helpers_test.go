package follow

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/enginetest"
	"github.com/dreydb/drey/internal/storetest"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

// A pair is a tiny writer and a follower of it on one simulated disk. The follower
// moves only when it is told to.
type pair struct {
	*testing.T
	disk     *faulty.Disk
	writer   *storetest.Store
	follower *storetest.Store
}

// forEveryPair runs a test plain, and encrypted under Windows' rules.
func forEveryPair(t *testing.T, test func(p pair)) {
	t.Parallel()
	t.Run("plain", func(t *testing.T) { test(newPair(t, faulty.Options{}, drey.Options{})) })
	t.Run("encrypted on Windows", func(t *testing.T) {
		test(newPair(t, faulty.Options{Windows: true}, drey.Options{EncryptionKey: storetest.SecretKey}))
	})
}

func newPair(t *testing.T, disk faulty.Options, options drey.Options) pair {
	p := pair{T: t, disk: faulty.New(disk)}
	p.writer = storetest.On(t, p.disk, options, enginetest.Tiny)
	p.follower = p.newFollower()
	return p
}

func (p pair) newFollower(tunings ...storetest.Tuning) *storetest.Store {
	p.Helper()
	options := drey.Options{Follow: true, EncryptionKey: p.writer.Options.EncryptionKey, Now: p.writer.Clock.Now}
	return storetest.On(p.T, p.disk, options, append([]storetest.Tuning{enginetest.Tiny}, tunings...)...)
}

// wantRows brings the follower up to date, and compares its root with rows given as "a=1 b=2".
func (p pair) wantRows(rows string) {
	p.Helper()
	storetest.Must(p.T, p.follower.Sync())
	p.follower.WantRows(rows)
}

func stateOf(t *testing.T, s *storetest.Store) (state storetest.State, version uint64) {
	t.Helper()
	s.MustView(func(tx drey.Tx) { state, version = storetest.StateOf(t, tx), tx.Version() })
	return state, version
}

// wantCaughtUp compares all that the two show, after a Sync.
func (p pair) wantCaughtUp() {
	p.Helper()
	storetest.Must(p.T, p.follower.Sync())
	got, gotVersion := stateOf(p.T, p.follower)
	want, wantVersion := stateOf(p.T, p.writer)
	storetest.WantEqual(p.T, "keys that differ", len(got.Differences(want)), 0)
	storetest.WantEqual(p.T, "the follower's version", gotVersion, wantVersion)
}

// churn overwrites keys with small and large values, in enough commits for several flushes.
func (p pair) churn(round int) {
	p.Helper()
	for i := range 120 {
		storetest.Must(p.T, p.writer.Put(storetest.Numbered(i%50), storetest.Noise(round+i, 40+i%4*200)))
	}
}

func isStep(kind faulty.Kind, suffix string) func(faulty.Op) bool {
	return func(op faulty.Op) bool { return op.Kind == kind && strings.HasSuffix(op.Path, suffix) }
}

// syncAfterRename picks the sync that makes a manifest durable, once skip others have been.
func syncAfterRename(skip int) func(faulty.Op) bool {
	return func(op faulty.Op) bool {
		if op.Kind == faulty.Rename {
			skip--
		}
		return skip < 0 && op.Kind == faulty.SyncDir
	}
}

// holdAt runs work until the first step that picks accepts. The function that it returns
// lets that step go on, or fails it with err, and returns the result of work.
func (p pair) holdAt(picks func(faulty.Op) bool, work func() error) (resume func(err error) error) {
	p.Helper()
	arrived, outcome := make(chan struct{}), make(chan error, 1)
	var mu sync.Mutex
	p.disk.SetHook(func(op faulty.Op) error {
		mu.Lock()
		picked := picks(op)
		mu.Unlock()
		if !picked {
			return nil
		}
		p.disk.SetHook(nil)
		close(arrived)
		return <-outcome
	})
	done := storetest.InBackground(work)
	p.Cleanup(func() { close(outcome) })
	storetest.Receive(p.T, arrived)
	return func(err error) error {
		outcome <- err
		return storetest.Receive(p.T, done)
	}
}

// killWriter ends the writer with no further change to the disk. A sync that is being held
// is skipped, and not failed, since a kill leaves the page cache whole.
func (p pair) killWriter(resume func(error) error) {
	p.disk.SetHook(func(op faulty.Op) error { return storetest.Unless(op.Kind == faulty.Close, faulty.ErrIO) })
	if resume != nil {
		_ = resume(faulty.ErrIgnoreSync)
	}
	_ = p.writer.Close()
	p.disk.SetHook(nil)
}

// wantNoLeftovers checks that the folder has only the files that the writer's manifest names.
func (p pair) wantNoLeftovers() {
	p.Helper()
	storetest.Must(p.T, p.writer.Compact(context.Background()))
	storetest.Must(p.T, p.follower.Sync())
	p.writer.Settle()
	stats := p.writer.Stats()
	storetest.WantEqual(p.T, "tables", len(p.writer.Paths(".table")), stats.Tables)
	storetest.WantEqual(p.T, "value files", len(p.writer.Paths(".values")), stats.ValueFiles)
	storetest.WantEqual(p.T, "logs", len(p.writer.Paths(".log")), 0)
	storetest.WantEqual(p.T, "manifests", len(p.writer.Paths(".manifest")), 1)
}

// drain returns the changes that a watcher has ready, and the error that has ended it, if any.
func drain(w *drey.Watcher) (changes []drey.Change, err error) {
	for {
		change, err := w.Next(storetest.Ended())
		if errors.Is(err, context.Canceled) {
			return changes, nil
		}
		if err != nil {
			return changes, err
		}
		changes = append(changes, change)
	}
}
