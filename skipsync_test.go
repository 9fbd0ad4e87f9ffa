package drey_test

import (
	"errors"
	"path"
	"sync"
	"testing"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/storetest"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

func putUnsynced(s *storetest.Store, key string) error {
	return s.Update(func(tx drey.Tx) error {
		tx.SkipSync()
		return tx.Put([]byte(key), []byte("1"))
	})
}

func TestSkipSyncIsForOneCommitWhichTheNextSyncCovers(t *testing.T) {
	disk := faulty.New(faulty.Options{})
	s := storetest.On(t, disk, drey.Options{}, storetest.Manual)
	storetest.Put(t, s, "a=1")
	syncs := s.Stats().Syncs
	storetest.Must(t, putUnsynced(s, "b"))
	storetest.WantEqual(t, "syncs", s.Stats().Syncs, syncs)
	s.WantRows("a=1 b=1")
	storetest.On(t, disk.KillImage(), drey.Options{}, storetest.Manual).WantRows("a=1 b=1")

	storetest.Put(t, s, "c=1")
	for variant := range uint64(8) {
		storetest.On(t, disk.CrashImage(variant), drey.Options{}, storetest.Manual).WantRows("a=1 b=1 c=1")
	}
}

func TestAnUnsyncedCommitDoesNotShowASyncedOneEarly(t *testing.T) {
	s := storetest.InMemory(t, drey.Options{}, storetest.Manual)
	storetest.Put(t, s, "a=1")
	syncing, proceed := make(chan struct{}), make(chan struct{})
	var once sync.Once
	stall := func(string) {
		once.Do(func() { close(syncing) })
		<-proceed
	}
	s.Disk.BeforeSync.Store(&stall)
	synced := storetest.InBackground(func() error { return s.Put([]byte("b"), []byte("1")) })
	storetest.Receive(t, syncing)
	unsynced := storetest.InBackground(func() error { return putUnsynced(s, "c") })
	storetest.WantBlocked(t, "the unsynced commit", unsynced)
	s.WantRows("a=1")
	close(proceed)
	storetest.Must(t, errors.Join(storetest.Receive(t, synced), storetest.Receive(t, unsynced)))
	s.WantRows("a=1 b=1 c=1")
}

func TestMostOfAnUnsyncedLogIsSyncedBeforeItsMemtableIsFull(t *testing.T) {
	const memtableBytes, valueBytes = 1 << 20, 1000
	disk := faulty.New(faulty.Options{})
	s := storetest.On(t, disk, drey.Options{NoSync: true}, func(c *engine.Config) { c.MemtableBytes, c.FlushAge = memtableBytes, time.Hour })
	storetest.Put(t, s, "first=1")
	syncing, proceed := make(chan struct{}), make(chan struct{})
	arrive := sync.OnceFunc(func() { close(syncing) })
	disk.SetHook(func(op faulty.Op) error {
		if op.Kind == faulty.Sync && path.Ext(op.Path) == ".log" {
			arrive()
			<-proceed
		}
		return nil
	})
	defer close(proceed)
	storetest.Must(t, storetest.Receive(t, storetest.InBackground(func() (err error) {
		for i := 0; i < memtableBytes*3/4/valueBytes && err == nil; i++ {
			err = s.Put(storetest.Numbered(i), make([]byte, valueBytes))
		}
		return err
	})))
	storetest.Receive(t, syncing) // which has held up no commit
	storetest.WantEqual(t, "flushes", s.Stats().Flushes, 0)
}
