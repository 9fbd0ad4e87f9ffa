// Package replica is the state machine of a member: a store, and the rules by
// which every member makes the same one out of the same log.
//
//  1. The position in the log commits with the data, so an entry that is given
//     twice is applied once.
//  2. Time is the latest that the log has shown. The store's clock, by which its
//     merges drop lapsed keys, is that time as of the last commit.
//  3. Commits are not synced, since the log can repeat them. But the clock
//     passes an expiry only once the commit that moved it is durable: else a
//     merge could drop a key that a repeated entry would need to find.
//  4. A reader gets a commit and its time together.
//  5. An entry's outcome depends on the log alone. Any failure of the store is
//     this machine's own, and stops the replica for good, but for a shortage that
//     passes.
package replica

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/server/internal/data"
	"github.com/dreydb/drey/server/internal/shortage"
	"github.com/dreydb/drey/server/internal/wake"
)

// Replica is a [raft.BatchingFSM]. Any goroutine may read it.
type Replica struct {
	db       *drey.DB
	state    atomic.Pointer[State]
	advanced wake.Signal
	gate     sync.RWMutex // is held from a commit until state shows it

	running  context.Context
	alive    context.Context
	fail     context.CancelCauseFunc
	restored func()
	pins     pins

	// The log that has come since the last snapshot.
	loggedEntries, loggedBytes atomic.Int64
}

// Open opens the store in dir. It calls restored just before a snapshot replaces
// what is in it. Once running has ended, no commit waits for a shortage to pass.
func Open(running context.Context, dir string, options drey.Options, restored func()) (r *Replica, err error) {
	r = &Replica{running: running, restored: restored, pins: pins{waiting: map[string]*Pin{}}}
	r.alive, r.fail = context.WithCancelCause(context.Background())
	r.state.Store(new(State))
	options.NoSync = true
	options.Now = func() time.Time { return time.Unix(0, r.state.Load().time) }
	r.db, err = drey.Open(dir, &options)
	if err != nil {
		return nil, err
	}
	var state State
	err = r.db.View(state.load)
	if err == nil {
		err = r.db.Sync()
	}
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	r.state.Store(&state)
	return r, nil
}

// Close closes the store, once Raft has shut down.
func (r *Replica) Close() error { return r.db.Close() }

// Alive ends, with the cause, if the replica fails.
func (r *Replica) Alive() context.Context { return r.alive }

// State returns where the replica is in the log.
func (r *Replica) State() State { return *r.state.Load() }

// Stats measures the store.
func (r *Replica) Stats() drey.Stats { return r.db.Stats() }

// Await waits until the log is applied up to index.
func (r *Replica) Await(ctx context.Context, index uint64) error {
	for r.state.Load().Index < index {
		advanced := r.advanced.Next()
		if r.state.Load().Index >= index {
			break
		}
		select {
		case <-advanced:
		case <-r.alive.Done():
			return ErrFailed
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// View runs read on a snapshot.
func (r *Replica) View(read func(drey.Tx) error) error {
	pinned := r.enter()
	defer pinned()
	return r.db.View(func(tx drey.Tx) error {
		pinned()
		return read(tx)
	})
}

// Dump writes what clients can see to w.
func (r *Replica) Dump(w io.Writer) error {
	pinned := r.enter()
	defer pinned()
	return data.Dump(r.db, w, pinned)
}

// enter holds commits back until leave is first called.
func (r *Replica) enter() (leave func()) {
	r.gate.RLock()
	return sync.OnceFunc(r.gate.RUnlock)
}

// Watch is [drey.DB.Watch].
func (r *Replica) Watch(keys drey.Range, bucket ...string) (*drey.Watcher, error) {
	return r.db.Watch(keys, bucket...)
}

// Outcome is what Raft hands back for an applied entry.
type Outcome struct {
	Succeeded bool
	Value     int64 // of an increment
	Err       error // a status
}

// Apply applies one entry.
func (r *Replica) Apply(entry *raft.Log) any { return r.ApplyBatch([]*raft.Log{entry})[0] }

// ApplyBatch applies entries, and returns an [Outcome] for each. They share one
// commit, unless a pin waits for one of them.
func (r *Replica) ApplyBatch(entries []*raft.Log) []any {
	outcomes := make([]any, len(entries))
	for i, entry := range entries {
		outcomes[i] = Outcome{}
		r.loggedEntries.Add(1)
		r.loggedBytes.Add(int64(len(entry.Data)) + entryCostBytes)
	}
	if entries[len(entries)-1].Index <= r.state.Load().Index {
		return outcomes
	}
	for done := 0; done < len(entries); {
		count, err := r.applyUpToPin(entries[done:], outcomes[done:])
		if err != nil {
			for i := done; i < len(outcomes); i++ {
				outcomes[i] = Outcome{Err: ErrFailed}
			}
			break
		}
		done += count
	}
	return outcomes
}

// applyUpToPin commits entries up to the first that a pin waits for, or else all
// of them, and returns how many that was.
func (r *Replica) applyUpToPin(entries []*raft.Log, outcomes []any) (count int, err error) {
	var lane []byte
	err = r.commit(func(b *batch) error {
		for i, entry := range entries {
			outcome, err := b.apply(entry)
			if err != nil {
				return fmt.Errorf("entry %d: %w", entry.Index, err)
			}
			outcomes[i], count, lane = outcome, i+1, b.lane
			if r.pins.wants(lane) {
				break
			}
		}
		return nil
	})
	if err == nil {
		r.pins.take(lane, r.db, r.State().Index)
	}
	return count, err
}

// commit runs change in a transaction, and again after a shortage. If it fails,
// so does the replica.
func (r *Replica) commit(change func(*batch) error) error {
	repeat := false
	return r.failOn(shortage.Retry(r.running, func() error {
		if repeat {
			if err := r.checkUncommitted(); err != nil {
				return err
			}
		}
		repeat = true
		return r.tryCommit(change)
	}))
}

func (r *Replica) failOn(err error) error {
	if err != nil {
		r.fail(fmt.Errorf("cannot apply the log: %w", err))
	}
	return err
}

// checkUncommitted makes sure that a commit which failed has left nothing, since
// applying an entry twice would make this replica differ from the others.
func (r *Replica) checkUncommitted() error {
	var stored State
	if err := r.db.View(stored.load); err != nil {
		return err
	}
	if stored.Index != r.State().Index {
		return errors.New("a commit that failed is in the store")
	}
	return nil
}

// tryCommit runs change in a transaction, and then shows the state that it left.
func (r *Replica) tryCommit(change func(*batch) error) error {
	if err := context.Cause(r.alive); err != nil {
		return err
	}
	b := &batch{State: r.State()}
	b.started = b.time
	err := r.db.Update(func(tx drey.Tx) error {
		if err := b.run(tx, change); err != nil {
			return err
		}
		r.gate.Lock()
		b.gated = true
		return nil
	})
	if b.gated {
		defer r.gate.Unlock()
	}
	if err == nil && b.mustSync {
		// The commit stands, so a sync that fails for good is past repeating.
		err = r.failOn(shortage.Retry(r.running, r.db.Sync))
	}
	if err != nil {
		return err
	}
	r.state.Store(new(b.State))
	r.advanced.Raise()
	return nil
}
