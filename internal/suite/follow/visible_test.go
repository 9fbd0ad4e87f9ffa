package follow

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/storetest"
	"github.com/dreydb/drey/internal/vfs"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

func (p pair) putLater(rows string) func() error {
	return func() error {
		return p.writer.Update(func(tx drey.Tx) error {
			storetest.Put(p.T, tx, rows)
			return nil
		})
	}
}

func (p pair) putUnsynced(rows string) {
	p.writer.MustUpdate(func(tx drey.Tx) {
		tx.SkipSync()
		storetest.Put(p.T, tx, rows)
	})
}

func TestACommitIsHiddenUntilItsSyncReturns(t *testing.T) {
	forEveryPair(t, func(p pair) {
		storetest.Put(p.T, p.writer, "a=1")
		p.putUnsynced("b=2")
		resume := p.holdAt(isStep(faulty.Sync, ".log"), p.putLater("c=3"))
		p.wantRows("a=1 b=2")
		p.newFollower().WantRows("a=1 b=2")
		storetest.Must(p.T, resume(nil))
		p.wantRows("a=1 b=2 c=3")

		resume = p.holdAt(isStep(faulty.Sync, ".log"), p.putLater("d=4"))
		p.wantRows("a=1 b=2 c=3")
		storetest.Must(p.T, resume(nil))
		p.putUnsynced("e=5")
		p.wantRows("a=1 b=2 c=3 d=4 e=5")
	})
}

func TestAFollowerSyncsNothingThatAWriterVouchesFor(t *testing.T) {
	forEveryPair(t, func(p pair) {
		p.putUnsynced("a=1")
		p.wantRows("a=1")
		storetest.Put(p.T, p.writer, "b=2")
		p.wantRows("a=1 b=2")
		storetest.WantEqual(p.T, "syncs by the follower", p.follower.Disk.Syncs.Load(), 0)
	})
}

func TestACommitWhoseSyncFailedIsHiddenUntilItIsFlushed(t *testing.T) {
	forEveryPair(t, func(p pair) {
		storetest.Put(p.T, p.writer, "a=1")
		storetest.WantError(p.T, p.holdAt(isStep(faulty.Sync, ".log"), p.putLater("b=2"))(vfs.ErrShortage), vfs.ErrShortage)
		p.wantRows("a=1")
		storetest.Put(p.T, p.writer, "c=3")
		p.wantRows("a=1 b=2 c=3")
	})
}

// commitsInTheManifest gives a test each way to commit "b=2" by replacing the manifest.
func commitsInTheManifest(t *testing.T, test func(p pair, commit func() error)) {
	t.Run("carried", func(t *testing.T) {
		forEveryPair(t, func(p pair) {
			storetest.Put(p.T, p.writer, "a=1")
			p.writer.Reopen()
			p.wantRows("a=1")
			test(p, p.putLater("b=2"))
		})
	})
	t.Run("spilled", func(t *testing.T) {
		forEveryPair(t, func(p pair) {
			storetest.Put(p.T, p.writer, "a=1")
			tx := p.writer.MustBegin(drey.Write)
			p.writer.Spill(tx)
			storetest.Put(p.T, tx, "b=2")
			p.wantRows("a=1")
			test(p, tx.Commit)
		})
	})
}

func TestAManifestIsHiddenUntilItIsDurable(t *testing.T) {
	commitsInTheManifest(t, func(p pair, commit func() error) {
		resume := p.holdAt(syncAfterRename(0), commit)
		p.wantRows("a=1")
		var late *drey.DB
		opened := storetest.InBackground(func() (err error) {
			late, err = p.follower.OpenWith(p.follower.Options)
			return err
		})
		storetest.WantBlocked(p.T, "an Open that has only a pending manifest", opened)
		storetest.Must(p.T, resume(nil))
		p.wantRows("a=1 b=2")
		storetest.Must(p.T, storetest.Receive(p.T, opened))
		storetest.WantValue(p.T, late, "b", "2")
		storetest.Must(p.T, late.Close())
	})
}

func TestAManifestInDoubtIsNeverShown(t *testing.T) {
	commitsInTheManifest(t, func(p pair, commit func() error) {
		storetest.WantError(p.T, p.holdAt(syncAfterRename(0), commit)(vfs.ErrShortage), vfs.ErrShortage)
		p.wantRows("a=1")
		storetest.Put(p.T, p.writer, "c=3")
		p.wantRows("a=1 c=3")
	})
}

// wantDurable checks that a power cut now would keep all that the follower shows.
func (p pair) wantDurable(rows string) {
	p.Helper()
	p.wantRows(rows)
	options := drey.Options{EncryptionKey: p.writer.Options.EncryptionKey}
	storetest.On(p.T, p.disk.CrashImage(0), options).WantRows(rows)
}

func TestWhatAKilledWriterLeftIsSyncedBeforeItIsShown(t *testing.T) {
	forEveryPair(t, func(p pair) {
		storetest.Put(p.T, p.writer, "a=1")
		p.killWriter(p.holdAt(isStep(faulty.Sync, ".log"), p.putLater("b=2")))
		p.wantDurable("a=1 b=2")

		p.writer.Open()
		p.writer.Reopen()
		p.wantRows("a=1 b=2")
		p.killWriter(p.holdAt(syncAfterRename(0), p.putLater("c=3")))
		p.wantDurable("a=1 b=2 c=3")
	})
}

func TestACommitAfterALargeOneIsNotShownWithoutIt(t *testing.T) {
	forEveryPair(t, func(p pair) {
		p.churn(0) // which leaves a spare log, that the follower then knows of
		p.wantCaughtUp()
		// The follower has looked at neither the log nor the manifest yet.
		resume := p.holdAt(isStep(faulty.Open, ".log"), p.follower.Sync)
		p.writer.MustUpdate(func(tx drey.Tx) {
			p.writer.Spill(tx)
			storetest.Put(p.T, tx, "large=1")
		})
		storetest.Put(p.T, p.writer, "small=2")
		storetest.Must(p.T, p.writer.Put([]byte("value"), storetest.Noise(1, 900)))
		storetest.Must(p.T, resume(nil))
		storetest.WantValue(p.T, p.follower, "large", "1")
		p.wantCaughtUp()
	})
}

// The clock is simulated, so this shows how often a follower looks, and not how fast it reads.
func TestAFollowerCatchesUpByItselfInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPair(t, faulty.Options{}, drey.Options{})
		follower := p.newFollower(func(c *engine.Config) { c.Manual = false })
		for i := range 5 {
			time.Sleep(time.Duration(i) * 1007 * time.Millisecond)
			storetest.Put(t, p.writer, fmt.Sprint("a=", i))
			time.Sleep(25 * time.Millisecond)
			storetest.WantValue(t, follower, "a", fmt.Sprint(i))
		}
	})
}
