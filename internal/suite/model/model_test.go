package model

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"slices"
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

// machine does random things to a tiny store, and the same to a model. Each
// step draws a seed from rapid, which shrinks a failure by leaving steps out.
type machine struct {
	*storetest.Store
	workload
	random    *rand.Rand
	committed *modelBucket
	snapshots []*session
	replicas  []*replica
	spare     []stagedValue // that a transaction has put and then rolled back
	pushed    int
	manual    bool
	wasShort  bool           // since the store was opened
	reached   map[string]int // how often each path was taken
	merges    *mergeReasons
	disk      *faulty.Disk
	strangers []stranger
	sizes     sizes
	mirror    *mirror // nil in a run without history
}

// workload is what stays the same through one run.
type workload struct {
	keyPrefix                            string
	keyCount, maxValueBytes              int
	readWeight, wipeWeight, expiryWeight int
	// maxWordBytes bounds the words that end a key. Unless it is 0, most values are words too.
	maxWordBytes int
}

func drawRandom(t *rapid.T) *rand.Rand {
	return rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), rapid.Uint64().Draw(t, "stream")))
}

func TestModel(t *testing.T) {
	t.Parallel()
	reached, merges := map[string]int{}, &mergeReasons{}
	rapid.Check(t, func(t *rapid.T) {
		m := newMachine(t, reached, merges)
		t.Repeat(map[string]func(*rapid.T){"step": func(t *rapid.T) {
			m.random = drawRandom(t)
			m.step()
		}})
		m.reopenChanged()
		m.followFeed()
		storetest.Must(t, m.Close())
		m.wantStrangersUntouched()
	})
	if t.Log(reached); testing.Short() {
		return // rapid makes too few runs to be sure of the rare paths
	}
	for _, path := range []string{
		"flush", "merge", "spill", "value file", "value move", "pread", "mapping", "rollback", "stale handle", "bucket moved",
		"snapshot across a merge", "encrypted", "read-only", "watched put", "watched delete", "watched range", "watched bucket",
		"watched by a follower", "folder swapped", "backup", "altered bytes refused", "refused for a shortage",
		"shared prefix", "packed key", "packed value", "two settings side by side",
		"fed put", "fed delete", "fed range", "fed expiry", "fed new bucket", "fed move", "fed bucket", "fed sequence", "history dropped",
		"staged value", "staged value put again", "huge value read", "huge value given an expiry",
	} {
		storetest.WantAtLeast(t, "times that the runs reached: "+path, reached[path], 1)
	}
	for _, reason := range []string{"tier", "garbage", "local garbage", "idle", "compact"} {
		_, merged := merges.Load(reason)
		storetest.WantEqual(t, "merged for the reason "+reason, merged, true)
	}
}

func newMachine(t *rapid.T, reached map[string]int, merges *mergeReasons) *machine {
	random := drawRandom(t)
	m := &machine{random: random, committed: newModelBucket(), reached: reached, merges: merges}
	m.workload = workload{
		keyPrefix: storetest.OneOf(random, "", "k", "a/long/shared/prefix/"), keyCount: storetest.OneOf(random, 20, 200, 1000),
		maxValueBytes: storetest.OneOf(random, 50, 400, 3000), readWeight: storetest.OneOf(random, 2, 100, 300),
		wipeWeight: storetest.OneOf(random, 0, 1, 1, 10), expiryWeight: storetest.OneOf(random, 0, 2, 10),
		maxWordBytes: storetest.OneOf(random, 0, 0, 20),
	}
	// Long keys fill tiny tables quickly, so a run with those has few.
	if m.keyCount == 20 && random.IntN(2) == 0 {
		m.keyPrefix, m.maxWordBytes = strings.Repeat("longer/", storetest.OneOf(random, 0, 37)), storetest.OneOf(random, 20, 140)
	}
	options := drey.Options{EncryptionKey: storetest.OneOf(random, nil, nil, storetest.SecretKey)}
	reached["encrypted"] += len(options.EncryptionKey) / len(storetest.SecretKey)
	m.disk = faulty.New(faulty.Options{Seed: random.Uint64()})
	m.Store = storetest.On(t, m.disk, options, enginetest.Tiny)
	m.startMirror()
	// Bucket numbers grow from one byte to two at 240, and to three at 256.
	m.MustUpdate(func(tx drey.Tx) {
		for range storetest.OneOf(random, 0, 0, 232, 250) {
			storetest.Need(tx.CreateBucket("used up"))(t)
			storetest.Must(t, tx.DeleteBucket("used up"))
		}
	})
	m.reopenChanged()
	return m
}

func (m *machine) step() {
	choose(m.random,
		choice{40, m.transact},
		choice{4, m.runQueue},
		choice{2, m.useHugeValues},
		choice{2, m.updateOrGiveUp},
		choice{6, m.readLatest},
		choice{4, m.takeSnapshot},
		choice{6, m.revisitSnapshots},
		choice{14, m.workInBackground},
		choice{4, m.passTime},
		choice{1, m.compactAndCount},
		choice{1, func() { storetest.Must(m.T, m.Check(context.Background())) }},
		choice{2, m.reopenChanged},
		choice{1, m.swapFolder},
		choice{1, m.alterLentBytes},
		choice{1, m.endureShortage},
		choice{6, m.followFeed},
		choice{2, m.outliveHistory},
		choice{2, m.beFollowed},
	)
}

func (m *machine) passTime() {
	m.Clock.Advance(time.Duration(m.random.Int64N(int64(300 * time.Millisecond))))
}

func (m *machine) transact() {
	writes := 1 + m.random.IntN(storetest.OneOf(m.random, 3, 3, 20, 20, 60, 400))
	m.commit(func(s *session) {
		for range writes {
			s.write()
		}
	})
}

// commit runs work in a transaction of some kind, and most often commits it.
func (m *machine) commit(work func(*session)) {
	mode := storetest.OneOf(m.random, drey.Write, drey.Write, drey.Optimistic)
	s := m.newSession(m.MustBegin(mode))
	tables := m.Disk.TablesCreated.Load()
	work(s)
	if m.manual && m.Disk.TablesCreated.Load() > tables {
		m.reached["spill"]++
	}
	if m.random.IntN(6) == 0 { // the store changes under the open transaction
		m.workInBackground()
		if mode == drey.Optimistic && m.random.IntN(4) == 0 {
			m.MustCompact()
		}
		wantBucket(m.T, s.tx.Root(), s.model)
	}
	s.verifyLoans()
	if m.random.IntN(8) == 0 {
		s.tx.Rollback()
		m.spare = s.staged
		m.reached["rollback"]++
	} else if m.committedUnlessExpiryConflicts(s.tx.Version(), m.commitSized(mode, s.tx)) {
		m.committed = s.model
	}
	kinds := map[drey.ChangeKind]string{
		drey.KeyPut: "watched put", drey.KeyDeleted: "watched delete", drey.RangeDeleted: "watched range", drey.BucketDeleted: "watched bucket",
	}
	for _, r := range m.replicas {
		for _, change := range r.follow(m.T, m.committed, m.Clock.Now()) {
			m.reached[kinds[change.Kind]]++
		}
	}
}

func (m *machine) runQueue() {
	name, fromBack := storetest.OneOf(m.random, "a", "queue"), m.random.IntN(3) == 0
	m.commit(func(s *session) { s.useQueue(name, m.random.IntN(120), 0, fromBack) })
	for range m.random.IntN(12) {
		m.commit(func(s *session) { s.useQueue(name, m.random.IntN(4), m.random.IntN(20), fromBack) })
	}
}

func (m *machine) readLatest() {
	reads := m.Disk.Reads.Load()
	m.MustView(func(tx drey.Tx) { m.newSession(tx).audit() })
	if m.manual && m.Disk.Reads.Load() > reads {
		m.reached["pread"]++
	}
	m.reached["mapping"] += int(min(m.Disk.OpenMappings.Load(), 1))
}

func (s *session) audit() {
	for range 20 {
		s.read()
	}
	wantBucket(s.T, s.tx.Root(), s.model)
	s.verifyLoans()
}

func (m *machine) takeSnapshot() {
	if len(m.snapshots) < 4 {
		s := m.newSession(m.MustBegin(drey.Read))
		// One that has read nothing yet must open its files after they are replaced.
		for range storetest.OneOf(m.random, 0, 40) {
			s.read()
		}
		m.snapshots = append(m.snapshots, s)
	}
}

func (m *machine) revisitSnapshots() {
	if len(m.snapshots) > 0 {
		i := m.random.IntN(len(m.snapshots))
		if m.snapshots[i].audit(); m.random.IntN(3) == 0 {
			m.snapshots[i].tx.Rollback()
			m.snapshots = slices.Delete(m.snapshots, i, i+1)
		}
	}
}

func (m *machine) workInBackground() {
	if !m.manual {
		return
	}
	merges := m.Stats().Merges
	for range storetest.OneOf(m.random, 1, 2, 5, 30) {
		storetest.Need(m.Step())(m.T)
	}
	if len(m.snapshots) > 0 && m.Stats().Merges > merges {
		m.reached["snapshot across a merge"]++
	}
}

func (m *machine) compactAndCount() {
	before, valueFiles := m.Stats(), m.Disk.ValueFilesCreated.Load()
	m.MustCompact()
	after := m.Stats()
	// A commit that the store makes meanwhile may be flushed to a run of its own.
	commits := int(after.Commits - before.Commits)
	if !m.commitsByItself() {
		storetest.WantEqual(m.T, "commits during Compact", commits, 0)
	}
	storetest.WantAtMost(m.T, "runs after Compact", after.Runs, 1+commits)
	if after.Flushes == before.Flushes && m.Disk.ValueFilesCreated.Load() > valueFiles {
		m.reached["value move"]++
	}
}

func (m *machine) endSnapshots() {
	for _, s := range m.snapshots {
		s.audit()
		s.tx.Rollback()
	}
	m.snapshots = nil
}

func (m *machine) reopenChanged() {
	m.endSnapshots()
	stats := m.Stats()
	if !m.wasShort || !errors.Is(stats.BackgroundError, vfs.ErrShortage) {
		storetest.Must(m.T, stats.BackgroundError)
	}
	m.wasShort = false
	m.reached["flush"] += int(stats.Flushes)
	m.reached["merge"] += int(stats.Merges)
	m.reached["value file"] += stats.ValueFiles

	storetest.Must(m.T, m.Close())
	m.noteStoredForms()
	m.changeOptions()
	if m.Options.ReadOnly = m.random.IntN(5) == 0; m.Options.ReadOnly {
		m.Reopen()
		m.readLatest()
		m.Options.ReadOnly = false
		m.reached["read-only"]++
	}
	m.Reopen()
	if m.random.IntN(2) == 0 {
		m.readLatest()
	}
	m.startReplicas()
}

func (m *machine) startReplicas() {
	m.replicas = []*replica{
		newReplica(m.Store, m.committed, m.span()),
		newReplica(m.Store, m.committed, storetest.All, "a"),
		newReplica(m.Store, m.committed, m.span(), m.name(), m.name()),
	}
}

func (m *machine) changeOptions() {
	random := m.random
	m.Options.NoSync, m.Options.Preload = random.IntN(2) == 0, random.IntN(4) == 0
	m.Options.Compression = storetest.OneOf(random, drey.NoCompression, drey.NoCompression, drey.NoCompression, drey.FastCompression, drey.BestCompression)
	m.Options.Logger = slog.New(m.merges)
	m.manual = random.IntN(6) > 0
	mappings, cacheBytes := storetest.OneOf[int64](random, 0, 5, 1000, 1000), storetest.OneOf[int64](random, 0, 16<<10, 1<<20, 1<<20)
	flushAge, idleAge := storetest.OneOf(random, 0, time.Hour), storetest.OneOf(random, 0, time.Hour)
	blockBytes, scale := storetest.OneOf(random, 64, 128, 1024), storetest.OneOf[int64](random, 1, 1, 4)
	m.Tunings = []storetest.Tuning{enginetest.Tiny, enginetest.SmallValues, func(c *engine.Config) {
		c.Files.Mappings, c.Files.CacheBytes, c.Files.Descriptors = mappings, cacheBytes, 3
		c.FlushAge, c.IdleAge, c.Table.BlockBytes = flushAge, idleAge, blockBytes
		c.MemtableBytes, c.BatchBytes, c.SpillBytes = scale*c.MemtableBytes, scale*c.BatchBytes, scale*c.SpillBytes
		c.ConflictBytes, c.CompressorBytes = 1024, 512<<10
		if scale == 1 {
			c.BacklogBytes = 4096 // so that watchers read most commits from the store
		}
	}}
	if !m.manual {
		m.Tunings = append(m.Tunings, enginetest.Background)
	}
}

// mergeReasons is a log handler that keeps, as its keys, why merges were begun.
type mergeReasons struct{ sync.Map }

func (*mergeReasons) Enabled(context.Context, slog.Level) bool { return true }
func (r *mergeReasons) WithAttrs([]slog.Attr) slog.Handler     { return r }
func (r *mergeReasons) WithGroup(string) slog.Handler          { return r }

func (r *mergeReasons) Handle(_ context.Context, record slog.Record) error {
	for attr := range record.Attrs {
		if attr.Key == "reason" {
			r.Store(attr.Value.String(), true)
		}
	}
	return nil
}
