package engine

import (
	"log/slog"
	"runtime"
	"time"

	"github.com/dreydb/drey/internal/compress"
	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/tree"
	"github.com/dreydb/drey/internal/version"
	"github.com/dreydb/drey/internal/vfs"
)

// Config is the user's options and all that follows from them. Tests change
// the rest, to make a few rows do what takes gigabytes.
type Config struct {
	FS vfs.FS
	// BackupFS is where backups go, if that is not FS.
	BackupFS vfs.FS
	NoSync   bool
	ReadOnly bool
	// Follow implies ReadOnly. See follow.go.
	Follow  bool
	Preload bool
	// Incomplete opens a store that is being restored, and that nobody else can open.
	Incomplete bool
	// CheckBytes makes any misuse of lent bytes fault. See package lend.
	CheckBytes  bool
	Compression compress.Method
	Key         []byte
	// Now is the clock for expiry, if that is not time.Now.
	Now func() time.Time
	// Logger may be nil, for silence.
	Logger *slog.Logger

	tree.Sizes
	Files files.Limits
	// BatchBytes is the most that a transaction commits through the log. A
	// larger one spills, a table for each SpillBytes of memory.
	BatchBytes, SpillBytes int64
	// InlineBytes of large values go through the log with their transaction, for
	// one sync in place of two. If it has more, writing them twice would cost
	// more than that saves, and all go to a value file.
	InlineBytes int64
	// CarriedBytes is the most that the manifest carries of committed rows. With
	// zero, every small commit goes through the log.
	CarriedBytes int
	// A memtable counts as full once it points at PointedBytes in value files. That
	// bounds recovery, and the garbage that no flush has measured yet.
	PointedBytes int64
	// ConflictBytes bounds a read set, and the commits kept to check it against.
	ConflictBytes int
	// BacklogBytes is the most that a watcher may have waiting.
	BacklogBytes    int64
	CompressorBytes int64

	// FlushAge is how long a commit may wait for its flush, and IdleAge how long
	// after the last one the store counts as idle.
	FlushAge, IdleAge time.Duration
	// SlowWait is how long a wait for the writer lock lasts before it is logged.
	SlowWait time.Duration
	// WatchPatience is how long a watcher keeps a large commit's files with no call of Next.
	WatchPatience time.Duration
	// VerifyEvery is how often a store that is being written looks for its files.
	VerifyEvery time.Duration
	// Manual starts no goroutine. A flush then runs when a commit needs room,
	// and all else when Step is called, so that a test replays exactly.
	Manual bool
}

// NewConfig shares out a ceiling on memory. What is live stays under about half
// of it, since the garbage collector lets the heap double: two memtables of a
// tenth each, a write set, the cache, and the builders of a flush and a merge.
func NewConfig(memoryBytes int64) Config {
	const kib, mib = 1 << 10, 1 << 20
	// Past this, larger memtables gain nothing, and their offsets would overflow.
	scale := min(memoryBytes, 2048*mib)
	config := Config{
		FS: vfs.Disk,
		Sizes: tree.Sizes{
			Table: table.Limits{
				BlockBytes:  table.MaxBlockBytes,
				TableBytes:  64 * mib,
				Rows:        int(min(max(scale/512, 32*kib), mib)),
				BufferBytes: int(min(floorPowerOfTwo(scale/64), 2*mib)),
				Overlap:     true,
			},
			MemtableBytes:   scale / 10,
			LargeValueBytes: 4 * kib,
			ValueFileBytes:  128 * mib,
			StepBytes:       64 * mib,
		},
		Files: files.Limits{
			Mappings: 16 * kib, // a quarter of what Linux allows a process
			// A bit of heap stands for each 2 KiB that is mapped.
			MappedBytes: scale / 16 * 8 * 2 * kib,
			Descriptors: 32,
			CacheBytes:  min(memoryBytes/16, 1024*mib),
		},
		BatchBytes:      scale / 32,
		SpillBytes:      scale / 16,
		InlineBytes:     32 * kib,
		CarriedBytes:    8 * kib,
		PointedBytes:    64 * mib,
		ConflictBytes:   int(scale / 128),
		BacklogBytes:    scale / 16,
		CompressorBytes: scale / 16,
		FlushAge:        5 * time.Second,
		IdleAge:         time.Second,
		SlowWait:        10 * time.Second,
		WatchPatience:   10 * time.Second,
		VerifyEvery:     400 * time.Millisecond,
	}
	// An eighth is for the builders of further cores, unless that is too little to spare.
	config.Cores = runtime.GOMAXPROCS(0)
	if scale >= 32*mib {
		config.Crew = tree.NewCrew(int(scale / 8 / config.Table.MemoryBytes()))
	}
	return config
}

// location returns where the store at path is, for package version.
func (c *Config) location(path string) version.Location {
	return version.Location{FS: c.FS, Path: path, Key: c.Key, Limits: c.Files, Packer: compress.NewPacker(c.Compression, c.CompressorBytes)}
}

// sizes returns Sizes, with no goroutines for a Manual engine.
func (c *Config) sizes() tree.Sizes {
	s := c.Sizes
	s.Table.Overlap = s.Table.Overlap && !c.Manual
	return s
}

// clock reads the clock for expiry.
func (c *Config) clock() time.Time {
	if c.Now != nil {
		return c.Now()
	}
	return time.Now()
}

// now is clock in Unix milliseconds.
func (c *Config) now() int64 { return c.clock().UnixMilli() }

func floorPowerOfTwo(n int64) int64 {
	for n&(n-1) != 0 {
		n &= n - 1
	}
	return n
}
