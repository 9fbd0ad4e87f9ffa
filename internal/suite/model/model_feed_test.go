package model

import (
	"errors"
	"maps"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/storetest"
)

const historyPeriod = 10 * time.Minute

// A mirror is a second store that is built from the feed alone. Its clock stands still, so
// a key leaves it only by an event.
type mirror struct {
	*drey.DB
	version uint64
}

// startMirror gives half of the runs a history, from the empty store on.
func (m *machine) startMirror() {
	if m.random.IntN(2) == 0 {
		return
	}
	storetest.Must(m.T, m.SetHistory(historyPeriod))
	options := &drey.Options{InMemory: true, Now: func() time.Time { return storetest.Epoch }}
	m.mirror = &mirror{DB: storetest.Need(drey.Open("", options))(m.T)}
	m.T.Cleanup(func() { storetest.Must(m.T, m.mirror.Close()) })
}

var fedKinds = map[drey.ChangeKind]string{
	drey.KeyPut: "fed put", drey.KeyDeleted: "fed delete", drey.RangeDeleted: "fed range", drey.KeyExpired: "fed expiry",
	drey.BucketCreated: "fed new bucket", drey.BucketMoved: "fed move", drey.BucketDeleted: "fed bucket", drey.SequenceSet: "fed sequence",
}

// followFeed resumes the mirror after its version, and compares it with the model.
func (m *machine) followFeed() {
	if m.mirror == nil {
		return
	}
	events := storetest.EventsAfter(m.T, m.DB, m.mirror.version)
	storetest.Must(m.T, m.mirror.Update(func(tx drey.Tx) error {
		for i, e := range events {
			storetest.WantEqual(m.T, "an event's version", e.Version, m.mirror.version+1)
			storetest.WantEqual(m.T, "Last", e.Last, i == len(events)-1 || events[i+1].Version != e.Version)
			if e.Kind == drey.KeyExpired {
				m.wantLapsed(tx, e)
			}
			storetest.ApplyEvent(m.T, tx, e)
			m.reached[fedKinds[e.Kind]]++
			if e.Last {
				m.mirror.version = e.Version
			}
		}
		return nil
	}))
	m.wantMirror(func(b *modelBucket) *modelBucket { return b.at(m.Clock.Now()) })
}

// wantLapsed verifies that the mirror has the key of an event, and that its time has come.
func (m *machine) wantLapsed(tx drey.Tx, e drey.Event) {
	b := tx.Root()
	for _, name := range e.Bucket {
		b = storetest.Need(b.Bucket(name))(m.T)
	}
	if expiry := storetest.Need(b.Expiry(e.Key))(m.T); expiry.IsZero() || expiry.After(e.Time) {
		m.T.Fatalf("%q was reported as expired at %v, and has the expiry %v", e.Key, e.Time, expiry)
	}
}

// wantMirror compares the mirror, as adjust makes it, with the model.
func (m *machine) wantMirror(adjust func(*modelBucket) *modelBucket) {
	storetest.Must(m.T, m.mirror.View(func(tx drey.Tx) error {
		if got, want := adjust(m.readModel(tx.Root())), m.committed.at(m.Clock.Now()); !got.equal(want) {
			return errors.New("the store that was rebuilt from the feed differs from the model")
		}
		return nil
	}))
}

func (m *machine) readModel(b drey.Bucket) *modelBucket {
	read := newModelBucket()
	read.sequence = storetest.Need(b.Sequence())(m.T)
	for key, value := range b.Scan(storetest.All) {
		read.rows[string(key)] = modelRow{string(value), millis(storetest.Need(b.Expiry(key))(m.T))}
	}
	for _, name := range storetest.ChildNames(b) {
		read.children[name] = m.readModel(storetest.Need(b.Bucket(name))(m.T))
	}
	return read
}

func (b *modelBucket) equal(other *modelBucket) bool {
	return b.sequence == other.sequence && maps.Equal(b.rows, other.rows) && maps.EqualFunc(b.children, other.children, (*modelBucket).equal)
}

// outliveHistory lets every key lapse that will, and all that the mirror has read grow old.
func (m *machine) outliveHistory() {
	if m.mirror == nil || !m.manual {
		return
	}
	m.followFeed()
	m.Clock.Advance(2 * historyPeriod)
	m.Settle()
	storetest.WantEqual(m.T, "the version that the history starts after", m.Stats().HistoryAfter, m.mirror.version)
	m.followFeed()
	m.wantMirror(func(b *modelBucket) *modelBucket { return b })
	m.reached["history dropped"]++
}

// committedUnlessExpiryConflicts reports whether a transaction that began at a version has
// committed. Only the store's own deletes of lapsed keys may conflict with it.
func (m *machine) committedUnlessExpiryConflicts(began uint64, err error) bool {
	if errors.Is(err, drey.ErrConflict) && m.expiredAfter(began) > began {
		return false
	}
	storetest.Must(m.T, err)
	return true
}

// expiredAfter returns the store's version, given one since which the machine has made no
// commit. Only a store with history may have gone further, and only by deleting lapsed keys.
func (m *machine) expiredAfter(version uint64) uint64 {
	now := storetest.VersionOf(m.T, m.DB)
	if m.mirror == nil || now == version {
		storetest.WantEqual(m.T, "the version with no commit since", now, version)
		return now
	}
	for _, e := range storetest.EventsAfter(m.T, m.DB, version) {
		storetest.WantEqual(m.T, "the kind of a change that the store made by itself", e.Kind, drey.KeyExpired)
	}
	return now
}

// commitsByItself reports whether the store may commit at any moment: to delete lapsed keys
// or their entries in its index, or to index the keys that it has.
func (m *machine) commitsByItself() bool { return m.mirror != nil && !m.manual }
