package crashtest

import (
	cryptorand "crypto/rand"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/dreydb/drey/internal/compress"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/enginetest"
	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/tree"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

const (
	storePath = "/store"

	// At these sizes a few rows do what takes a real store gigabytes.
	largeValueBytes = 100
	rideBytes       = 400
	batchBytes      = 3000
)

// A room is how much space a disk has, and how well it tells.
type room struct {
	name              string
	capacity          int64 // zero is unlimited
	quota, noAllocate bool
}

// Each room is enough for any workload. In all but the first the store keeps its
// reserve in a file.
var (
	ample      = room{name: "ample"}
	tight      = room{name: "tight", capacity: 8 << 20}
	underQuota = room{name: "under a quota", capacity: 8 << 20, quota: true}
	noAllocate = room{name: "without Allocate", noAllocate: true}
)

// crampedBytes is all that a quota leaves at first. It is too little for the probe,
// so the store must fall back on the reserve's file. The quota is then raised.
const crampedBytes = 600 << 10

// A scenario is the options of a store and of its disk.
type scenario struct {
	seed                       uint64
	noSync, encrypted, windows bool
	compression                compress.Method
	mappings, cacheBytes       int64
	memtableBytes              int64
	tableRows, cores           int
	room                       room
	userMadeFolder             bool // and did not sync its name
	background                 bool // the engine runs its own goroutines
	history                    bool // the store keeps it, and a consumer follows its feed
	// origin is the store of version 1 that the disk starts with, if any.
	origin origin

	ignored syncKind // succeeds without doing anything
}

// newScenario gives any 16 seeds in a row every mix of the main options.
func newScenario(seed uint64) scenario {
	random := rand.New(rand.NewPCG(seed, 0))
	s := scenario{
		seed: seed, noSync: seed&1 != 0, encrypted: seed&2 != 0, windows: (seed>>3^seed>>1^seed)&1 != 0,
		mappings:       pick[int64](random, 0, 3, 1000, 1000, 1000),
		memtableBytes:  pick[int64](random, 3000, 6000, 12000),
		cacheBytes:     pick[int64](random, 256<<10, 4<<20, 4<<20, 4<<20),
		tableRows:      pick(random, 24, 48, 96),
		userMadeFolder: random.IntN(2) == 0,
	}
	s.room = []room{ample, tight, underQuota, ample, ample, ample, ample, noAllocate}[(seed+seed/8)%8]
	// Only a rewrite that packs, and is large beside a memtable, is sure to be split.
	if seed&4 != 0 && seed%3 == 0 {
		s.cores, s.memtableBytes = 3, 3000
	}
	if seed&4 != 0 {
		s.compression = pick(random, compress.S2, compress.Zstd)
	}
	return s
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func (s scenario) String() string {
	return fmt.Sprintf("seed %d (NoSync %t, encrypted %t, compression %d, Windows %t, disk %s, from %v)",
		s.seed, s.noSync, s.encrypted, s.compression, s.windows, s.room.name, s.origin)
}

func (s scenario) config(disk *faulty.Disk, secret []byte) engine.Config {
	c := engine.NewConfig(8 << 20)
	c.FS, c.Key, c.NoSync, c.Compression, c.Manual = disk, secret, s.noSync, s.compression, !s.background
	c.Table = table.Limits{BlockBytes: 256, Rows: s.tableRows, TableBytes: 4096, BufferBytes: 4096}
	c.Files = files.Limits{Mappings: s.mappings, MappedBytes: 1 << 20, Descriptors: 4, CacheBytes: s.cacheBytes, PieceBytes: enginetest.PieceBytes}
	c.MemtableBytes, c.LargeValueBytes, c.ValueFileBytes, c.StepBytes = s.memtableBytes, largeValueBytes, 4096, 1024
	c.BatchBytes, c.SpillBytes, c.InlineBytes, c.PointedBytes = batchBytes, 2048, rideBytes, 8192
	c.MinPackedBytes, c.Cores, c.Crew = 32<<10, s.cores, tree.NewCrew(2)
	if s.seed%2 == 1 {
		c.BacklogBytes = 512 // so that a watcher reads every commit from the store
	}
	return c
}

// seededReader stands in for the system's randomness, from which the engine
// draws identities and the seed of its hash. It is global, so no test here may
// be parallel.
type seededReader struct {
	mu     sync.Mutex
	source rand.ChaCha8
}

var identities seededReader

func (s *seededReader) Read(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.source.Read(p)
}

func (s *seededReader) restart(seed uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var wide [32]byte
	binary.LittleEndian.PutUint64(wide[:], seed)
	s.source.Seed(wide)
}

func TestMain(m *testing.M) {
	cryptorand.Reader = &identities
	// Little is live, and every crash makes garbage.
	debug.SetGCPercent(400)
	debug.SetMemoryLimit(256 << 20)
	// The shared decoder has channels, which must belong to no one bubble.
	compress.Unpack([]byte{byte(compress.Zstd)})
	strangerFiles()
	os.Exit(m.Run())
}

// simulate runs a trial in a bubble, where time moves only when the trial
// sleeps, and where it can wait until other goroutines are stuck.
func simulate(t *testing.T, trial func() error) (err error) {
	t.Helper()
	synctest.Test(t, func(*testing.T) { err = trial() })
	return err
}

// fewer returns count, or a quarter of it with -short.
func fewer(count uint64) uint64 {
	if testing.Short() {
		return (count + 3) / 4
	}
	return count
}

// forSeeds runs a trial for each of the first seeds.
func forSeeds(t *testing.T, count uint64, trial func(scenario) error) {
	t.Helper()
	forScenarios(t, count, newScenario, trial)
}

// forChosenSeeds is for a trial whose cost grows with the square of its steps. Its
// seeds are chosen to have the main options in short workloads.
func forChosenSeeds(t *testing.T, seeds []uint64, trial func(scenario) error) {
	t.Helper()
	forScenarios(t, uint64(len(seeds)), func(n uint64) scenario { return newScenario(seeds[n]) }, trial)
}

func forScenarios(t *testing.T, count uint64, nth func(uint64) scenario, trial func(scenario) error) {
	t.Helper()
	for n := range fewer(count) {
		s := nth(n)
		t.Run(fmt.Sprint("seed=", s.seed), func(t *testing.T) {
			if err := simulate(t, func() error { return trial(s) }); err != nil {
				t.Fatalf("%v: %v", s, err)
			}
		})
	}
}
