package follow

import (
	"context"
	"flag"
	"math/rand/v2"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/storetest"
)

var rounds = flag.Int("follow.rounds", 4, "how many writers the bank has, one after another")

func newBank(t *testing.T, key []byte) job {
	s := storetest.OnDisk(t, drey.Options{EncryptionKey: key})
	storetest.Must(t, s.Update(openAccounts))
	storetest.Must(t, s.Close())
	return job{Dir: s.Dir, Key: key}
}

// watchBank keeps a ledger from a watcher, and returns how many transfers that has seen.
func watchBank(t *testing.T, follower *storetest.Store) *atomic.Int64 {
	watcher, seen := storetest.Need(follower.Watch(storetest.All))(t), new(atomic.Int64)
	var l *ledger
	follower.MustView(func(tx drey.Tx) { l = storetest.Need(newLedger(tx))(t) })
	stop := storetest.KeepDoing(t, 1, func(int) error {
		for {
			change, err := watcher.Next(context.Background())
			if err == nil {
				err = l.apply(change)
			}
			if err != nil {
				return err
			}
			seen.Store(l.transfers)
		}
	})
	t.Cleanup(func() { watcher.Close(); stop() })
	return seen
}

func TestTheBankBalancesWhileBothSidesAreKilled(t *testing.T) {
	t.Run("plain", func(t *testing.T) { runBank(t, nil) })
	t.Run("encrypted", func(t *testing.T) { runBank(t, storetest.SecretKey) })
}

// runBank has three followers. In this process one is watched and one is never told to
// catch up. The third is a process that is killed.
func runBank(t *testing.T, key []byte) {
	t.Parallel()
	writing, random := newBank(t, key), rand.New(rand.NewPCG(uint64(len(key)), 1))
	following := writing
	following.Follow = true
	options := drey.Options{Follow: true, EncryptionKey: key}
	watched, polling := storetest.In(t, writing.Dir, options, busy), storetest.In(t, writing.Dir, options, busy)
	seen := watchBank(t, watched)
	var polled atomic.Int64
	awaitPoll := func(acknowledged int64) {
		storetest.Eventually(t, "the follower to catch up by itself", func() bool {
			transfers := storetest.Need(auditLatest(polling.DB))(t)
			storetest.WantAtLeast(t, "transfers, since the last look", transfers, polled.Swap(transfers))
			return transfers >= acknowledged
		})
	}

	for round := range *rounds {
		writing.Seed = random.Uint64()
		writer, auditor := start(t, writing), start(t, following)
		var acknowledged int64
		for range 2 {
			for range 1 + random.IntN(40) {
				acknowledged = writer.number()
			}
			storetest.WantAtLeast(t, "transfers after a Sync", auditor.audit(), acknowledged)
		}
		awaitPoll(acknowledged)
		if round%4 == 3 {
			writer.finish()
		} else {
			writer.kill()
		}
		storetest.WantAtLeast(t, "transfers with no writer", auditor.audit(), acknowledged)
		auditor.kill()
	}

	last := storetest.In(t, writing.Dir, drey.Options{EncryptionKey: key}, busy)
	transfers := storetest.Need(transfer(last.DB, random))(t)
	storetest.WantAtMost(t, "transfers that were shown before recovery", polled.Load(), transfers-1)
	awaitPoll(transfers)
	storetest.Eventually(t, "the watcher", func() bool { return seen.Load() == transfers || t.Failed() })
	last.MustCompact()
	storetest.Eventually(t, "the files of killed followers to go", func() bool {
		stats := last.Stats()
		return len(storetest.Need(filepath.Glob(filepath.Join(last.Dir, "0*")))(t)) == stats.Tables+stats.ValueFiles
	})
	t.Logf("%d transfers", transfers)
}
