// Package faulty is a simulated disk that does all that a real one may: it
// loses power, tears writes, fails calls and fills up. Only tests import it.
//
// Every call of a vfs.FS, vfs.Folder or vfs.File method is one step, but for
// hints, FreeBytes, byte locks and closing a folder. The same seed and the same steps give
// the same faults and the same images.
package faulty

import (
	"errors"
	"io/fs"
	"math"
	"math/rand/v2"
	"sync"

	"github.com/dreydb/drey/internal/vfs"
	"github.com/dreydb/drey/internal/vfs/dirtree"
)

var (
	// ErrPowerCut fails every step once the power is cut.
	ErrPowerCut = errors.New("faulty: the power is cut")
	// ErrIO is a general failure, to pass to FailOnce or return from a hook.
	ErrIO = errors.New("faulty: input/output error")
	// ErrInUse is Windows' refusal to touch a file that is open or mapped.
	ErrInUse = errors.New("faulty: the file is in use")
	// ErrIgnoreSync, from a hook, makes Sync or SyncDir succeed without doing
	// anything. Other steps go ahead as usual.
	ErrIgnoreSync = errors.New("faulty: ignore this sync")
)

// Kind says which method a step calls.
type Kind string

// The kinds of step.
const (
	Create       Kind = "create"
	Open         Kind = "open"
	OpenFolder   Kind = "open folder"
	Stat         Kind = "stat"
	Allocate     Kind = "allocate"
	OpenWritable Kind = "open writable"
	Remove       Kind = "remove"
	Rename       Kind = "rename"
	Link         Kind = "link"
	MakeDir      Kind = "mkdir"
	List         Kind = "list"
	SyncDir      Kind = "sync dir"
	Lock         Kind = "lock"
	Read         Kind = "read"
	Write        Kind = "write"
	Size         Kind = "size"
	Truncate     Kind = "truncate"
	Sync         Kind = "sync"
	Map          Kind = "map"
	Close        Kind = "close"
)

// Op is a step that is about to happen.
type Op struct {
	Step           int // counted from 1
	Kind           Kind
	Path           string // for an open file, the path that opened it
	To             string // of Rename and Link
	Offset, Length int64  // of Read and Write; Length alone of Truncate, Allocate and Map
	Data           []byte // of Write; valid only during the hook
}

// Options hold for a disk and for all its images.
type Options struct {
	Seed uint64
	// Windows refuses to remove, rename or replace a file that is open or
	// mapped, to truncate one that is mapped or open elsewhere, and to sync one
	// opened for reading. An exclusive Lock leaves vfs.LockName behind.
	Windows bool
	// Quota makes the capacity a quota, of which FreeBytes knows nothing.
	Quota bool
	// NoAllocate makes a file system that cannot take space without writing.
	NoAllocate bool
}

// Usage is what is held on a disk at one moment.
type Usage struct {
	OpenFiles, OpenFolders, Mappings, Locks int
	// Bytes includes removed files that are still open or mapped. It excludes
	// the unwritten end of a file that Truncate has grown.
	Bytes int64
}

// Disk is a vfs.FS whose root is named "/", "." or "".
type Disk struct {
	options Options

	mu       sync.Mutex // guards the rest, and every node, file and mapping
	root     *node
	lastID   uint64 // of files and of changes to directories
	usage    Usage
	capacity int64 // zero is unlimited
	steps    int
	hook     func(Op) error
	failure  failure
	cutStep  int // zero is never
	powerOff bool
}

var _ vfs.FS = (*Disk)(nil)

// A failure covers the steps from first to last.
type failure struct {
	first, last int
	err         error
}

// New returns an empty disk that works until told otherwise.
func New(options Options) *Disk {
	return &Disk{options: options, root: dirtree.NewDir[state]()}
}

func (d *Disk) locked(run func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	run()
}

// Steps returns how many steps have begun. It stops rising at a power cut.
func (d *Disk) Steps() (steps int) {
	d.locked(func() { steps = d.steps })
	return steps
}

// Usage returns what is held now. After a clean shutdown only Bytes is not zero.
func (d *Disk) Usage() (usage Usage) {
	d.locked(func() { usage = d.usage })
	return usage
}

// SetHook has hook called before each step, on the caller's goroutine and with
// no lock held, so it may block, take an image or arm a fault. An error fails
// the step as FailOnce does. A nil hook removes the last one.
func (d *Disk) SetHook(hook func(Op) error) { d.locked(func() { d.hook = hook }) }

// SetCapacity makes writes stop short with vfs.ErrNoSpace where Usage.Bytes
// would rise beyond bytes. Zero lifts the limit. Images inherit it.
func (d *Disk) SetCapacity(bytes int64) { d.locked(func() { d.capacity = bytes }) }

// FailOnce fails one step with err, in place of any failure armed before.
//
// A failed write stores part of its bytes. A failed read leaves garbage in its
// buffer. A failed Close still closes. A failed Sync drops some or all of what
// it covered: reads go on showing those bytes, but no later sync saves them.
// Any other failed step changes nothing.
func (d *Disk) FailOnce(step int, err error) {
	d.locked(func() { d.failure = failure{step, step, err} })
}

// FailFrom is FailOnce for step and all that follow.
func (d *Disk) FailFrom(step int, err error) {
	d.locked(func() { d.failure = failure{step, math.MaxInt, err} })
}

// Heal disarms FailOnce and FailFrom.
func (d *Disk) Heal() { d.locked(func() { d.failure = failure{} }) }

// CutPowerAt cuts the power just before step.
func (d *Disk) CutPowerAt(step int) { d.locked(func() { d.cutStep = max(step, 1) }) }

// CutPower freezes the disk: every step from now on, and any that a hook is
// holding, fails and changes nothing. Files still close and mappings stay
// readable, so that the store can be shut down. Go on with an image.
func (d *Disk) CutPower() { d.locked(func() { d.powerOff = true }) }

// PowerIsCut reports whether the cut has happened.
func (d *Disk) PowerIsCut() (off bool) {
	d.locked(func() { off = d.powerOff })
	return off
}

// attempt counts a step, and calls run under the lock with the fault that the
// step must suffer, if any.
func (d *Disk) attempt(op *Op, run func(fault error) error) error {
	var hook func(Op) error
	d.locked(func() {
		if !d.powerOff {
			d.steps++
			op.Step, hook = d.steps, d.hook
		}
	})
	var fault error
	if hook != nil {
		fault = hook(*op)
	}
	if errors.Is(fault, ErrIgnoreSync) && op.Kind != Sync && op.Kind != SyncDir {
		fault = nil
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	if d.cutStep > 0 && op.Step >= d.cutStep {
		d.powerOff = true
	}
	switch {
	case d.powerOff:
		fault = ErrPowerCut
	case d.failure.err != nil && d.failure.first <= op.Step && op.Step <= d.failure.last:
		fault = d.failure.err
	}
	err := run(fault)
	switch {
	case err == nil || errors.Is(err, ErrIgnoreSync):
		return nil
	case op.To != "":
		return &fs.PathError{Op: string(op.Kind) + " " + op.Path, Path: op.To, Err: err}
	}
	return &fs.PathError{Op: string(op.Kind), Path: op.Path, Err: err}
}

// step is attempt for operations that change nothing when they fail.
func (d *Disk) step(op Op, run func() error) error {
	return d.attempt(&op, func(fault error) error {
		if fault != nil {
			return fault
		}
		return run()
	})
}

func (d *Disk) newID() uint64 {
	d.lastID++
	return d.lastID
}

// mix derives a seed from another and a number. Each choice draws from its own
// derived seed, so none depends on the order in which others were made.
func mix(seed, n uint64) uint64 {
	var source rand.PCG
	source.Seed(seed, n)
	source.Seed(source.Uint64(), source.Uint64())
	return source.Uint64()
}

func newRandom(seed, n uint64) *rand.Rand { return rand.New(rand.NewPCG(mix(seed, n), n)) }

func (d *Disk) randomFor(op Op) *rand.Rand { return newRandom(d.options.Seed, uint64(op.Step)) }
