// Package store puts every key-value store behind one interface.
//
// To add a store, add one file that implements Store and calls Register.
//
// Each method is one whole transaction, and values are lent to a callback, so
// an adapter never has to box a transaction or copy a value.
package store

import (
	"cmp"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/dreydb/drey/bench/internal/result"
)

// Op is one write of a transaction. The caller leaves its bytes alone until the
// transaction has ended.
type Op struct {
	Key, Value []byte
	TTL        time.Duration // zero is for ever; only for a Kind with Expiry
	Delete     bool
}

// Putter commits one key.
type Putter interface {
	Put(key, value []byte) error
}

// Writer is the part of a store that a plain file can stand in for.
type Writer interface {
	Putter
	Write(ops []Op) error
	Close() error
}

// Getter is the part of a store that a Go map can stand in for.
type Getter interface {
	// Get calls visit with the value of key, and does not if there is none.
	Get(key []byte, visit func(value []byte)) error
}

// Store is safe for concurrent use, except for Settle and Close. Bytes passed
// to a callback are valid until it returns.
type Store interface {
	Writer
	Getter
	// GetMany reads from one snapshot, and visits the keys that exist.
	GetMany(keys [][]byte, visit func(index int, value []byte)) error
	// Scan visits up to limit rows in order, from start or, if that is nil, from the first.
	Scan(start []byte, limit int, visit func(key, value []byte)) error
	// Pop visits and deletes the first row, if there is one.
	Pop(visit func(key, value []byte)) error
	// Settle does whatever the store offers to get into its best shape for reading.
	Settle() error
}

// Modifier is a store with read-write transactions.
type Modifier interface {
	// Modify replaces a value atomically, in the most concurrent way that the
	// store has. old is nil for a new key. change may run more than once.
	Modify(key []byte, change func(old []byte) []byte) error
}

// Streamer is a store whose transactions may be larger than memory.
type Streamer interface {
	// Stream puts all rows in one transaction. Each is valid until the next.
	Stream(rows iter.Seq2[[]byte, []byte]) error
}

// Backuper is a store with incremental backups.
type Backuper interface {
	// Backup makes a backup in dir, or brings the one that is there up to date.
	Backup(dir string) error
}

// Grouper is a store that must be told to let concurrent writers share a commit.
type Grouper interface {
	// ExpectWriters says how many goroutines will write next. Nothing may be using the store.
	ExpectWriters(count int)
}

// ExpectWriters tells a store that wants to know.
func ExpectWriters(s Store, count int) {
	if g, ok := s.(Grouper); ok {
		g.ExpectWriters(count)
	}
}

// ErrRefused marks work that a store declines by design.
var ErrRefused = errors.New("refused")

// Config is what a workload asks of any store.
type Config struct {
	Dir      string
	Unsynced bool // commits need not reach the disk
	Bucket   bool // keep the keys in a named bucket; only for a Kind with Buckets

	// Hints, so that each store can do what its manual advises.
	Sorted    bool // keys will arrive in ascending order
	Reading   bool // timed reads come next
	Churn     bool // much data will become garbage
	Modifying bool // Modify will be called from several goroutines
}

// Kind is a store with one choice of settings.
type Kind struct {
	Name     string
	Module   string // its Go module, for the version
	Version  string // It is set if the store is no Go module.
	Settings string // how it differs from the module's defaults
	Role     result.Role
	Default  []string // the experiments that run it unless told otherwise
	// Secondary is set for a store's other settings, which a brief run measures once.
	Secondary bool
	Buckets   bool
	Expiry    bool
	// Inert is set if the store changes only in a commit, so it stays as a load left it.
	Inert bool
	// LosesUnsynced is set if killing the process loses unsynced commits.
	LosesUnsynced bool
	Open          func(Config) (Store, error)
}

// everyComparison lists the experiments that set whole stores against each other.
var everyComparison = []string{"point", "memory", "large", "open", "ycsb", "churn"}

// withBusy and withRealAndBusy add those experiments to everyComparison.
var withBusy, withRealAndBusy = slices.Concat(everyComparison, []string{"busy"}), slices.Concat(everyComparison, realAndBusy)

var onlyReal, realAndBusy = []string{"real"}, []string{"real", "busy"}

var kinds []Kind

// Register adds a kind. Call it from init.
func Register(k Kind) {
	kinds = append(kinds, k)
	slices.SortFunc(kinds, func(a, b Kind) int {
		return cmp.Or(a.Role.Compare(b.Role), cmp.Compare(a.Name, b.Name))
	})
}

// Kinds returns every kind, in the order of their columns.
func Kinds() []Kind { return slices.Clone(kinds) }

// Find returns the kind of that name.
func Find(name string) (Kind, bool) {
	i := slices.IndexFunc(kinds, func(k Kind) bool { return k.Name == name })
	if i < 0 {
		return Kind{}, false
	}
	return kinds[i], true
}

// benchKey is the AES-256 key of every encrypted store.
var benchKey = slices.Repeat([]byte("bench ke"), 4)

const bucketName = "bench"
