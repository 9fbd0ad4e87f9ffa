package raftstore

import (
	"path/filepath"
	"testing"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	raftbench "github.com/hashicorp/raft/bench"
)

// beside runs a benchmark on both stores with their defaults, under which each
// syncs every call.
func beside[S any](b *testing.B, run func(*testing.B, S)) {
	measure := func(b *testing.B, store raft.LogStore) {
		b.ResetTimer()
		run(b, store.(S))
		b.StopTimer()
	}
	b.Run("store=boltdb", func(b *testing.B) {
		store, err := raftboltdb.NewBoltStore(filepath.Join(b.TempDir(), "raft.db"))
		must(b, err)
		defer store.Close()
		measure(b, store)
	})
	b.Run("store=drey", func(b *testing.B) { measure(b, openStore(b, b.TempDir(), nil)) })
}

func BenchmarkStoreLog(b *testing.B)    { beside(b, raftbench.StoreLog) }
func BenchmarkStoreLogs(b *testing.B)   { beside(b, raftbench.StoreLogs) }
func BenchmarkDeleteRange(b *testing.B) { beside(b, raftbench.DeleteRange) }
func BenchmarkGetLog(b *testing.B)      { beside(b, raftbench.GetLog) }
func BenchmarkFirstIndex(b *testing.B)  { beside(b, raftbench.FirstIndex) }
func BenchmarkLastIndex(b *testing.B)   { beside(b, raftbench.LastIndex) }
func BenchmarkSetUint64(b *testing.B)   { beside(b, raftbench.SetUint64) }
func BenchmarkGetUint64(b *testing.B)   { beside(b, raftbench.GetUint64) }

// BenchmarkIndexOfALongLog has a log that lies in tables, where Raft's own benchmarks have nine entries.
func BenchmarkIndexOfALongLog(b *testing.B) {
	beside(b, func(b *testing.B, store raft.LogStore) {
		logs, data := make([]*raft.Log, 100_000), make([]byte, 128)
		for i := range logs {
			logs[i] = &raft.Log{Index: uint64(i + 1), Data: data}
		}
		must(b, store.StoreLogs(logs))
		if own, ok := store.(*Store); ok {
			must(b, own.db.Compact(b.Context()))
		}
		for _, end := range []struct {
			name  string
			index func() (uint64, error)
			want  int
		}{{"FirstIndex", store.FirstIndex, 1}, {"LastIndex", store.LastIndex, len(logs)}} {
			b.Run(end.name, func(b *testing.B) {
				for b.Loop() {
					if got, err := end.index(); err != nil || got != uint64(end.want) {
						b.Fatal(got, err)
					}
				}
			})
		}
	})
}
