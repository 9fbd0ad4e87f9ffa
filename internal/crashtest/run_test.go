package crashtest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/enginetest"
	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

// A run drives a store and its model side by side. An error from one of its
// methods is a broken promise: those that an injected fault explains are not
// returned.
type run struct {
	scenario
	disk   *faulty.Disk
	store  *engine.Engine // nil while closed
	secret []byte         // that opened it
	dice   uint64         // that seeded random
	random *rand.Rand

	// fault is the error that the disk has been told to give, if any.
	fault error
	// earlierFault is a shortage before it, which a store reports until it can resume.
	earlierFault error
	// consequence is another error that the fault may lead to.
	consequence error
	// unswept is set from a crash until a writer has swept up after it, and
	// littered from a failure to remove a file until Close.
	unswept, littered bool
	// onStep is called before each step of the disk, with mu held.
	onStep func(faulty.Op) error

	mu sync.Mutex // guards the rest
	model
	inDoubt    int // the commit whose manifest may or may not last, or 0
	doing      activity
	previous   faulty.Op
	seals      seals
	holdUp     holdUp
	seen       map[activity]bool
	valueFiles int  // created so far
	cramped    bool // the quota has yet to be raised
	// displaced is set while the store's folder is aside, and a stranger has its path.
	displaced bool
}

// A holdUp makes the next step of its sort wait while something else happens.
type holdUp struct {
	step      faulty.Kind
	file      files.Kind
	meanwhile func()
}

// newRun returns a run on a disk that is empty, but for the scenario's origin.
func newRun(s scenario) *run {
	disk := faulty.New(faulty.Options{Seed: s.seed, Windows: s.windows, Quota: s.room.quota, NoAllocate: s.room.noAllocate})
	if s.userMadeFolder {
		// MakeDir is durable, and a rename is not.
		if err := errors.Join(disk.MakeDir("/new"), disk.Rename("/new", storePath)); err != nil {
			panic(err)
		}
	}
	identities.restart(s.seed)
	m := model{states: []*state{{}}, secrets: [][]byte{nil}, now: 1}
	if s.encrypted {
		m.secrets[0] = seal.NewKey()
	}
	if s.origin.Version1 != nil {
		m = s.origin.install(disk)
	}
	r := image{scenario: s, disk: disk, model: m, dice: s.seed}.resume()
	r.secret, r.unswept = m.secrets[0], s.origin.folder == enginetest.Killed
	return r
}

func (r *run) locked(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

func (r *run) mount(disk *faulty.Disk) {
	r.disk, r.store, r.unswept = disk, nil, true
	r.restoreCapacity()
	if r.room.quota {
		r.cramped = true
		disk.SetCapacity(disk.Usage().Bytes + crampedBytes)
	}
	disk.SetHook(r.hook)
}

func (r *run) restoreCapacity() {
	r.cramped = false
	r.disk.SetCapacity(r.room.capacity)
}

func isKind(op faulty.Op, kind files.Kind) bool { return filepath.Ext(op.Path) == "."+string(kind) }

func (r *run) hook(op faulty.Op) (err error) {
	var meanwhile func()
	r.locked(func() {
		r.seals.observe(op)
		if op.Kind == faulty.Create && isKind(op, files.Values) {
			r.valueFiles++
		}
		if a, ok := reserveActivities[op.Kind]; ok && isKind(op, files.Reserve) {
			r.noteLocked(a)
		}
		if r.seen != nil && op.Kind == faulty.Create && isKind(op, files.Table) && inSplitRewrite() {
			r.seen[splitting] = true
		}
		if r.cramped && op.Kind == faulty.Write && isKind(op, files.Reserve) {
			r.restoreCapacity()
		}
		if op.Kind == r.holdUp.step && isKind(op, r.holdUp.file) {
			meanwhile, r.holdUp = r.holdUp.meanwhile, holdUp{}
		}
		if r.onStep != nil {
			err = r.onStep(op)
		}
		if r.ignored != "" && r.ignored == kindOfSync(op, r.previous) {
			err = faulty.ErrIgnoreSync
		}
		r.previous = op
	})
	if meanwhile != nil {
		meanwhile()
	}
	return err
}

// excuse drops an error that the injected fault explains.
func (r *run) excuse(err error) error {
	explained := errors.Is(err, r.fault) || errors.Is(err, r.earlierFault) || errors.Is(err, r.consequence)
	if r.fault != nil && explained && !errors.Is(err, seal.ErrCorrupt) {
		return nil
	}
	return err
}

func (r *run) configFor(secret []byte) engine.Config {
	c := r.config(r.disk, secret)
	c.Now = func() (now time.Time) {
		r.locked(func() { now = time.UnixMilli(r.now) })
		return now
	}
	if r.background {
		c.FlushAge, c.IdleAge = 3*time.Millisecond, time.Millisecond
		c.BatchBytes *= 6 // a long commit is synced while it enters the memtable
	}
	return c
}

// openStore opens the store with whichever key is in force.
func (r *run) openStore(readOnly bool) (store *engine.Engine, err error) {
	for _, r.secret = range r.secrets {
		c := r.configFor(r.secret)
		c.ReadOnly = readOnly
		if store, err = engine.Open(storePath, c); !errors.Is(err, manifest.ErrWrongKey) {
			break
		}
	}
	return store, err
}

// open opens the store, and learns which of the doubtful commits it has. Having
// been seen, those must last.
func (r *run) open() (err error) {
	if r.store, err = r.openStore(false); err != nil {
		return errors.Join(r.excuse(err), r.checkReleased())
	}
	var number int
	if err = r.keepHistory(); err == nil {
		number, err = r.identifyStore(r.store)
	}
	if err != nil {
		return errors.Join(r.excuse(err), r.close())
	}
	// Without room to rewrite the log, Open cannot undo an earlier failed sync.
	rewritten := r.store.Stats().BackgroundError == nil
	r.locked(func() {
		r.keepUpTo(number)
		r.inDoubt = 0
		r.acknowledge(number, rewritten)
	})
	return nil
}

func view(store *engine.Engine, read func(*engine.Txn) error) (err error) {
	txn, err := store.Begin(engine.Read)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, txn.Rollback()) }()
	return read(txn)
}

func (r *run) identifyStore(store *engine.Engine) (number int, err error) {
	err = view(store, func(txn *engine.Txn) error {
		found, err := contents(txn)
		if err == nil && r.history {
			number, err = r.identifyByFeed(store, found, txn.Version())
		} else if err == nil {
			r.locked(func() { number, err = r.identifyVersion(found, txn.Version()) })
		}
		return err
	})
	return number, err
}

func (r *run) read() error {
	_, err := r.identifyStore(r.store)
	return r.excuse(err)
}

func (r *run) check() error { return r.excuse(r.store.Check(context.Background())) }

// durably calls something that, if it succeeds, makes earlier commits durable.
func (r *run) durably(call func() error) error {
	var before int
	r.locked(func() { before = r.acknowledged })
	err := call()
	if err == nil {
		r.locked(func() { r.acknowledge(before, true) })
	}
	return r.excuse(err)
}

func (r *run) sync() error { return r.durably(r.store.Sync) }

func (r *run) compact() error {
	return r.durably(func() error { return r.store.Compact(context.Background()) })
}

func (r *run) stopped() bool {
	err := r.store.Stats().BackgroundError
	return err != nil && strings.Contains(err.Error(), "writing has stopped")
}

func (r *run) close() error {
	if r.store == nil {
		return nil
	}
	err := errors.Join(r.durably(r.store.Close), r.comeBack())
	r.unswept = r.unswept || r.littered || r.stopped()
	r.store, r.littered = nil, false
	if err == nil && !r.unswept {
		err = r.checkFolder()
	}
	return errors.Join(err, r.checkReleased(), r.seals.err)
}

func (r *run) reopen() error {
	if err := r.close(); err != nil {
		return err
	}
	return r.open()
}

// abandon ends the process, and leaves the disk as it is.
func (r *run) abandon() {
	if recovered := recover(); recovered != nil {
		panic(recovered) // Close would wait for ever for the transaction that panicked
	}
	r.disk.SetHook(nil)
	r.disk.CutPower()
	if r.store != nil {
		_ = r.store.Close() // can only fail, and frees its goroutines
		r.store = nil
	}
}

// begin starts a transaction that may write. A store that lets one in has saved
// a manifest without the commit whose own was in doubt.
func (r *run) begin(mode engine.Mode) (*engine.Txn, error) {
	txn, err := r.store.Begin(mode)
	r.locked(func() {
		if err == nil && r.inDoubt > 0 {
			r.keepUpTo(r.inDoubt - 1)
			r.inDoubt = 0
		}
	})
	return txn, err
}

// commit makes the changes in one transaction.
func (r *run) commit(changes ...change) error {
	txn, err := r.begin(engine.Write)
	if err != nil {
		return r.excuse(err)
	}
	return r.finish(txn, changes, changes)
}

// finish makes a transaction's remaining changes, and commits all of them.
func (r *run) finish(txn *engine.Txn, all, remaining []change) error {
	if err := write(txn, remaining); err != nil {
		return errors.Join(r.excuse(err), r.excuse(txn.Rollback()))
	}
	var number int
	r.locked(func() { number = r.propose(all) })
	err := txn.Commit()
	r.locked(func() {
		switch {
		case err == nil:
			if r.inDoubt > 0 && number > r.inDoubt { // an optimistic one, begun earlier, takes its place
				r.keepUpTo(r.inDoubt - 1)
				number, r.inDoubt = r.propose(all), 0
				r.noteLocked(displacing)
			}
			r.acknowledge(number, !r.noSync)
			r.secrets = [][]byte{r.secret}
			r.unswept = false
		case len(all) == 0:
		case errors.Is(err, manifest.ErrInDoubt) && saysInDoubt(err):
			r.inDoubt = number
		case !saysInDoubt(err):
			r.keepUpTo(number - 1) // a failure that does not say otherwise leaves nothing
		}
	})
	return r.excuse(err)
}

func saysInDoubt(err error) bool {
	return strings.Contains(err.Error(), "the commit may or may not have taken effect")
}

func write(txn *engine.Txn, changes []change) error {
	for _, c := range changes {
		if err := c.writeTo(txn); err != nil {
			return err
		}
	}
	return nil
}

// rekey changes the key of an encrypted store, between Close and Open.
func (r *run) rekey() error {
	if err := r.close(); err != nil || !r.encrypted {
		return err
	}
	next := seal.NewKey()
	r.locked(func() { r.secrets = append(slices.Clip(r.secrets), next) })
	err := engine.Rekey(storePath, r.configFor(r.secret), next)
	if err == nil {
		r.locked(func() { r.secrets = [][]byte{next} })
		r.note(rekeying)
	}
	r.unswept = r.unswept || err != nil
	return errors.Join(r.excuse(err), r.checkReleased())
}

// inOrder runs steps until one fails.
func inOrder(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// explain adds to err, if there is one, where it happened.
func explain(err error, where fmt.Stringer) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%v: %w", where, err)
}
