package follow

import (
	"bytes"
	"context"
	"io/fs"
	"slices"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/storetest"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

// The snapshots open no file until the end, and one follower can keep none open.
func TestASnapshotOutlastsFlushesMergesAndWriters(t *testing.T) {
	forEveryPair(t, func(p pair) {
		p.churn(0)
		storetest.Must(p.T, p.follower.Sync())
		cramped := p.newFollower(func(c *engine.Config) { c.Files.Mappings, c.Files.Descriptors = 0, 1 })
		want, _ := stateOf(p.T, p.writer)
		snapshots := []drey.Tx{p.follower.MustBegin(drey.Read), cramped.MustBegin(drey.Read)}
		for round := range 3 {
			p.churn(round + 1)
			p.wantCaughtUp()
			p.writer.MustCompact()
			if round == 1 {
				p.killWriter(nil)
			}
			p.writer.Reopen()
		}
		for _, tx := range snapshots {
			storetest.WantEqual(p.T, "keys that differ", len(storetest.StateOf(p.T, tx).Differences(want)), 0)
			tx.Rollback()
		}
		storetest.Must(p.T, cramped.Close())
		p.wantNoLeftovers()
	})
}

func TestAFollowerKeepsOnlyTheFilesOfItsSnapshots(t *testing.T) {
	forEveryPair(t, func(p pair) {
		p.churn(0)
		p.writer.MustCompact()
		p.wantCaughtUp()
		pinned := len(p.writer.Paths(".table"))
		for round := range 3 { // while the follower stands still, as a stopped process would
			p.churn(round + 1)
			p.writer.MustCompact()
		}
		p.writer.Settle()
		storetest.WantEqual(p.T, "tables", len(p.writer.Paths(".table")), pinned+p.writer.Stats().Tables)
		p.wantNoLeftovers()
	})
}

func TestAFollowerTakesNoUnflushedValueForGarbage(t *testing.T) {
	forEveryPair(t, func(p pair) {
		const size = 100_000
		p.writer.PutStaged("large", storetest.Noise(1, size))
		p.wantCaughtUp()
		if stats := p.follower.Stats(); stats.DiskBytes < size || stats.GarbageBytes > 0 {
			p.Errorf("%d of %d bytes are garbage", stats.GarbageBytes, stats.DiskBytes)
		}
	})
}

func TestLogsAreReusedUnderAFollower(t *testing.T) {
	forEveryPair(t, func(p pair) {
		created := 0
		p.disk.SetHook(func(op faulty.Op) error {
			if isStep(faulty.Create, ".log")(op) {
				created++
			}
			return nil
		})
		for round := range 3 {
			p.churn(round)
			p.wantCaughtUp()
		}
		storetest.WantAtLeast(p.T, "flushes", p.writer.Stats().Flushes, 5)
		storetest.WantAtMost(p.T, "logs created", created, 2)
	})
}

func TestRecoveryKeepsTheUnsyncedValuesOfASnapshot(t *testing.T) {
	forEveryPair(t, func(p pair) {
		value := storetest.Noise(1, 500)
		storetest.Must(p.T, p.writer.Put([]byte("flushed"), value))
		p.writer.MustUpdate(p.writer.Spill) // which flushes, and leaves the value file open
		p.writer.MustUpdate(func(tx drey.Tx) {
			tx.SkipSync()
			storetest.Must(p.T, tx.Put([]byte("unsynced"), value))
		})
		storetest.Must(p.T, p.follower.Sync())
		tx := p.follower.MustBegin(drey.Read)
		p.killWriter(nil)
		p.writer.Open()
		storetest.WantValue(p.T, tx, "unsynced", string(value))
		p.wantCaughtUp()
	})
}

func TestAFollowerChangesNothing(t *testing.T) {
	forEveryPair(t, func(p pair) {
		p.churn(0)
		p.disk.SetHook(func(op faulty.Op) error {
			if !slices.Contains([]faulty.Kind{faulty.OpenFolder, faulty.Open, faulty.Stat, faulty.Size, faulty.Read, faulty.Map, faulty.Close}, op.Kind) {
				p.Errorf("a follower's step: %s %s", op.Kind, op.Path)
			}
			return nil
		})
		defer p.disk.SetHook(nil)
		p.wantCaughtUp()
		late := p.newFollower()
		storetest.Must(p.T, late.Check(context.Background()))
		for _, err := range []error{late.Put([]byte("a"), nil), late.Compact(context.Background())} {
			storetest.WantError(p.T, err, drey.ErrReadOnly)
			storetest.WantMention(p.T, err, "Options.Follow")
		}
		storetest.Must(p.T, late.Close())
	})
}

func TestAnIdlePollReadsLittle(t *testing.T) {
	t.Parallel()
	p := newPair(t, faulty.Options{}, drey.Options{})
	p.churn(0)
	p.wantCaughtUp()
	var bytes int64
	p.disk.SetHook(func(op faulty.Op) error {
		bytes += op.Length
		return nil
	})
	storetest.Must(t, p.follower.Sync())
	storetest.WantAtMost(t, "bytes read", bytes, 100)
}

func TestBackupsOfAFollower(t *testing.T) {
	forEveryPair(t, func(p pair) {
		options := drey.Options{ReadOnly: true, EncryptionKey: p.writer.Options.EncryptionKey}
		for round := range 2 {
			p.churn(round)
			p.wantCaughtUp()
			p.writer.MustCompact()
			p.churn(round + 9) // which the follower has yet to see
			want := storetest.Dump(p.T, p.writer.DB)
			storetest.Must(p.T, p.follower.Backup(context.Background(), "/backup"))
			storetest.Must(p.T, p.follower.Checkpoint("/checkpoint"))
			for _, dir := range []string{"/backup", "/checkpoint"} {
				db := storetest.Need(storetest.OpenTuned(dir, &options, storetest.LiveMappings(p.disk)))(p.T)
				storetest.WantEqual(p.T, "the dump of "+dir, string(storetest.Dump(p.T, db)), string(want))
				storetest.Must(p.T, db.Check(context.Background()))
				storetest.Must(p.T, db.Close())
			}
		}
		storetest.Must(p.T, p.writer.Backup(context.Background(), "/backup")) // which is the same store's
		storetest.Must(p.T, p.writer.Close())
		storetest.WantMention(p.T, p.follower.Backup(context.Background(), p.writer.Dir), "the store itself")
	})
}

func TestAFollowedFolderIsNotRebuilt(t *testing.T) {
	forEveryPair(t, func(p pair) {
		openBackup := func() (*drey.DB, error) {
			return storetest.OpenTuned("/backup", &p.follower.Options, storetest.LiveMappings(p.disk))
		}
		backUp := func() error { return p.writer.Backup(context.Background(), "/backup") }
		storetest.Put(p.T, p.writer, "a=1")
		storetest.Must(p.T, backUp())
		db := storetest.Need(openBackup())(p.T)
		storetest.WantError(p.T, backUp(), drey.ErrLocked)
		storetest.Must(p.T, db.Close())

		resume := p.holdAt(isStep(faulty.Create, ".table"), backUp)
		storetest.WantError(p.T, storetest.ErrorOf(openBackup()), drey.ErrLocked)
		storetest.Must(p.T, resume(nil))
	})
}

func TestRekeyRefusesAFollowedStore(t *testing.T) {
	t.Parallel()
	s := storetest.OnDisk(t, drey.Options{EncryptionKey: storetest.SecretKey})
	storetest.Must(t, s.Close())
	follower := storetest.In(t, s.Dir, drey.Options{Follow: true, EncryptionKey: storetest.SecretKey})
	storetest.WantError(t, drey.Rekey(s.Dir, storetest.SecretKey, storetest.Noise(1, 32)), drey.ErrLocked)
	storetest.Must(t, follower.Sync())
}

func TestOpeningAFollowerWrongly(t *testing.T) {
	t.Parallel()
	s := storetest.OnDisk(t, drey.Options{EncryptionKey: storetest.SecretKey})
	storetest.WantError(t, storetest.ErrorOf(drey.Open(s.Dir, &drey.Options{Follow: true})), drey.ErrWrongKey)
	storetest.WantError(t, storetest.ErrorOf(drey.Open(t.TempDir(), &drey.Options{Follow: true})), fs.ErrNotExist)
	storetest.WantMention(t, storetest.ErrorOf(drey.Open("", &drey.Options{Follow: true, InMemory: true})), "Follow", "InMemory")
}

func TestAReplacedManifestIsReported(t *testing.T) {
	t.Parallel()
	p := newPair(t, faulty.Options{}, drey.Options{})
	path := p.writer.Dir + "/drey.manifest"
	old := p.writer.ReadFile(path)
	storetest.Put(t, p.writer, "a=1")
	storetest.Must(t, p.writer.Close())
	p.wantRows("a=1")
	w := storetest.Need(p.follower.Watch(storetest.All))(t)
	feed := storetest.Need(p.follower.Feed(storetest.VersionOf(t, p.follower.DB)))(t)
	good := p.writer.ReadFile(path)
	replace := func(data []byte) {
		storetest.Must(t, p.writer.FS().Remove(path))
		storetest.Must(t, p.writer.FS().WriteFile(path, data))
	}

	replace(old)
	storetest.WantError(t, p.follower.Sync(), drey.ErrCorrupt)
	storetest.WantError(t, p.follower.Stats().BackgroundError, drey.ErrCorrupt)
	storetest.WantError(t, storetest.ErrorOf(drain(w)), drey.ErrCorrupt)
	storetest.WantError(t, storetest.ErrorOf(feed.Next(t.Context())), drey.ErrCorrupt)
	storetest.WantError(t, p.follower.Backup(t.Context(), "/backup"), drey.ErrCorrupt)
	p.follower.WantRows("a=1")
	replace(good)
	p.wantRows("a=1")
	storetest.Must(t, p.follower.Stats().BackgroundError)
}

func TestDamageToTheLogIsReported(t *testing.T) {
	t.Parallel()
	p := newPair(t, faulty.Options{}, drey.Options{})
	behind := p.newFollower()
	storetest.Put(t, p.writer, "a=first b=second c=third")
	p.wantRows("a=first b=second c=third")
	p.writer.Damaged, p.follower.Damaged, behind.Damaged = true, true, true
	log := p.writer.Paths(".log")[0]
	p.writer.FlipBit(log, bytes.Index(p.writer.ReadFile(log), []byte("second")))

	storetest.WantError(t, p.follower.Check(context.Background()), drey.ErrCorrupt)
	storetest.WantError(t, storetest.ErrorOf(behind.OpenWith(behind.Options)), drey.ErrCorrupt)
	storetest.WantError(t, behind.Sync(), drey.ErrCorrupt)
}
