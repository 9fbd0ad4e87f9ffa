package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/vfs"
)

// BenchmarkExpiryDelay times from a key's expiry until a feed reports that.
func BenchmarkExpiryDelay(b *testing.B) {
	db := openWithHistory(b, b.TempDir(), nil, time.Hour)
	feed, err := db.Feed(0)
	if err != nil {
		b.Fatal(err)
	}
	defer feed.Close()
	keepWriting(b, db, func(tx drey.Tx, key []byte) error { return tx.PutTTL(key, nil, time.Second) })
	expiries := map[string]time.Time{}
	var delays []time.Duration
	for b.Loop() {
		switch event, err := feed.Next(b.Context()); {
		case err != nil:
			b.Fatal(err)
		case event.Kind == drey.KeyExpired:
			delays = append(delays, time.Since(expiries[string(event.Key)]))
		default:
			expiries[string(event.Key)] = event.Expiry
		}
	}
	reportDelays(b, delays)
}

// BenchmarkBackupFollowLag times from a commit until 'drey backup --follow' has it.
func BenchmarkBackupFollowLag(b *testing.B) {
	command, store, folder := filepath.Join(b.TempDir(), "drey"), b.TempDir(), b.TempDir()
	if output, err := exec.CommandContext(b.Context(), "go", "build", "-C", "..", "-o", command, "./cmd/drey").CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, output)
	}
	db := openWithHistory(b, store, nil, time.Hour)
	backup := exec.CommandContext(b.Context(), command, "backup", store, folder, "--follow")
	backup.Stderr = os.Stderr
	if err := backup.Start(); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = backup.Wait() })
	value := make([]byte, 128)
	keepWriting(b, db, func(tx drey.Tx, key []byte) error { return tx.Put(key, value) })
	var delays []time.Duration
	for b.Loop() {
		delays = append(delays, awaitBackup(b, db, folder))
		time.Sleep(time.Duration(len(delays)*37%250) * time.Millisecond) // to meet every part of its cycle
	}
	reportDelays(b, delays)
}

// awaitBackup returns how long the folder takes to have the store's present version. It
// reads only the manifest, since opening the folder would keep the backup out.
func awaitBackup(b *testing.B, db *drey.DB, folder string) time.Duration {
	tx, err := db.Begin(drey.Read)
	if err != nil {
		b.Fatal(err)
	}
	version, start := tx.Version(), time.Now()
	tx.Rollback()
	dir, err := files.OpenDir(vfs.Disk, folder, files.Limits{})
	if err != nil {
		b.Fatal(err)
	}
	defer dir.Close()
	for ; time.Since(start) < time.Minute; time.Sleep(2 * time.Millisecond) {
		state, err := (&manifest.File{Dir: dir}).Load()
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			b.Fatal(err)
		}
		if state != nil && !state.Incomplete && state.Commits.Last >= version {
			return time.Since(start)
		}
	}
	b.Fatalf("the backup has not reached version %d", version)
	return 0
}

// keepWriting makes one synced commit after another, each with a new key, until the benchmark ends.
func keepWriting(b *testing.B, db *drey.DB, write func(tx drey.Tx, key []byte) error) {
	var writer sync.WaitGroup
	b.Cleanup(writer.Wait)
	writer.Go(func() {
		for n := 0; b.Context().Err() == nil; n++ {
			if err := db.Update(func(tx drey.Tx) error { return write(tx, fmt.Appendf(nil, "%016d", n)) }); err != nil {
				b.Error(err)
				return
			}
		}
	})
}

func reportDelays(b *testing.B, delays []time.Duration) {
	if len(delays) == 0 {
		b.Fatal("nothing was timed; raise -benchtime")
	}
	slices.Sort(delays)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(delays[len(delays)/2].Milliseconds()), "median-ms")
	b.ReportMetric(float64(delays[len(delays)-1].Milliseconds()), "worst-ms")
}
