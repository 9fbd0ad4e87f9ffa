package concurrent

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"runtime/pprof"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/enginetest"
	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/storetest"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

var (
	raceFor  = flag.Duration("races.for", 0, "how long TestEveryCallRacesEveryOtherAndClose goes on trying further seeds")
	raceSeed = flag.Uint64("races.seed", 0, "the seed that TestEveryCallRacesEveryOtherAndClose starts with")
)

const racerCount = 6

// A seed fixes the options and each racer's choices. Their order is the scheduler's.
func TestEveryCallRacesEveryOtherAndClose(t *testing.T) {
	const everyMix = 24 // of the options, as newRace draws them
	var made tally
	start, ran := time.Now(), 0
	for seed := *raceSeed; !t.Failed() && (seed < *raceSeed+everyMix || time.Since(start) < *raceFor); seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			ran++
			newRace(t, seed, &made).run(t)
		})
	}
	if ran < everyMix || t.Failed() {
		return
	}
	for _, method := range publicMethods() {
		if _, ok := made.Load(method); !ok {
			t.Errorf("%s was never raced; add it to the calls", method)
		}
	}
}

func publicMethods() (names []string) {
	for _, pointer := range []reflect.Type{
		reflect.TypeFor[*drey.DB](), reflect.TypeFor[*drey.Tx](), reflect.TypeFor[*drey.Bucket](),
		reflect.TypeFor[*drey.Cursor](), reflect.TypeFor[*drey.Watcher](), reflect.TypeFor[*drey.Feed](),
	} {
		for i := range pointer.NumMethod() {
			names = append(names, pointer.Elem().Name()+"."+pointer.Method(i).Name)
		}
	}
	return names
}

// tally has, as its keys, the methods that have been called.
type tally struct{ sync.Map }

// A race is one store, which is opened, used by all racers at once and closed
// under them, several times over.
type race struct {
	*storetest.Store
	disk    *faulty.Disk // nil on the real disk and in memory
	windows bool
	backups string
	random  *rand.Rand
	racers  []*racer
	made    *tally

	callsLeft atomic.Int64 // until the racers start to call Close
	closing   atomic.Bool
}

func newRace(t *testing.T, seed uint64, made *tally) *race {
	random := rand.New(rand.NewPCG(seed, 0))
	options := drey.Options{NoSync: seed&1 != 0}
	if seed&2 != 0 {
		options.EncryptionKey = storetest.SecretKey
	}
	if seed&4 != 0 {
		options.Compression = storetest.OneOf(random, drey.FastCompression, drey.FastCompression, drey.BestCompression)
	}
	mappings := storetest.OneOf[int64](random, 0, 6, 1000)
	tunings := []storetest.Tuning{enginetest.Tiny, enginetest.SmallValues, enginetest.Background, func(c *engine.Config) {
		c.Files.Mappings, c.Files.Descriptors = mappings, 2
		c.VerifyEvery, c.BacklogBytes, c.CompressorBytes = time.Millisecond, 32<<10, 512<<10
	}}
	r := &race{random: random, made: made, backups: t.TempDir()}
	switch place := seed / 8 % 3; {
	case place < 2:
		r.windows, r.backups = place == 1, "/"
		r.disk = faulty.New(faulty.Options{Seed: seed, Windows: r.windows})
		r.Store = storetest.On(t, r.disk, options, tunings...)
	case random.IntN(3) == 0 || seed%8 == 0:
		r.windows = runtime.GOOS == "windows"
		r.Store = storetest.In(t, filepath.Join(t.TempDir(), "store"), options, tunings...)
	default:
		options.InMemory = true
		r.Store = storetest.In(t, "", options, tunings...)
	}
	for number := range racerCount {
		r.racers = append(r.racers, &racer{race: r, number: number, random: rand.New(rand.NewPCG(seed, uint64(number+1)))})
	}
	return r
}

func (r *race) run(t *testing.T) {
	// A racer that hangs would hang the cleanup's Close too, so only a panic ends the test.
	watchdog := time.AfterFunc(storetest.Patience, func() {
		_ = pprof.Lookup("goroutine").WriteTo(os.Stderr, 1)
		panic(t.Name() + " hangs")
	})
	defer watchdog.Stop()
	if r.Options.InMemory {
		r.heat(t, 300)
		return
	}
	for _, readOnly := range []bool{false, false, true, false, false} {
		r.Options.ReadOnly, r.Options.Preload = readOnly, r.random.IntN(4) == 0
		r.Reopen()
		r.heat(t, 1+r.random.Int64N(storetest.OneOf[int64](r.random, 10, 100, 100)))
		r.inspect(t)
	}
	r.Options.ReadOnly = false
}

// heat lets the racers make some calls, and then goes on until Close has stopped them all.
func (r *race) heat(t *testing.T, calls int64) {
	r.callsLeft.Store(calls)
	r.closing.Store(false)
	follower := storetest.Need(r.Watch(storetest.All))(t)
	following := storetest.InBackground(func() error { return r.follow(follower) })
	storetest.Together(t, racerCount, func(number int) error { return r.racers[number].run() })
	storetest.Must(t, <-following)
}

// follow waits in Next with no deadline, so that only Close can end it.
func (r *race) follow(w *drey.Watcher) error {
	for {
		change, err := w.Next(context.Background())
		if err == nil {
			err = checkChange(change)
		}
		if errors.Is(err, drey.ErrLagged) {
			w.Close()
			w, err = r.Watch(storetest.All)
		}
		if err != nil {
			return r.unlessClosed(err)
		}
	}
}

func (r *race) unlessClosed(err error) error { return except(err, r.closing.Load(), drey.ErrClosed) }

// except drops err if it is the expected one, and is allowed.
func except(err error, allowed bool, expected error) error {
	return storetest.Unless(allowed && errors.Is(err, expected), err)
}

// inspect verifies that the closed store holds nothing open, has each racer's last
// acknowledged commit, and has no file that it does not need.
func (r *race) inspect(t *testing.T) {
	if r.disk != nil {
		usage := r.disk.Usage()
		storetest.WantEqual(t, "held after Close", usage, faulty.Usage{Bytes: usage.Bytes})
	}
	r.Options.ReadOnly = true
	r.Open()
	for _, racer := range r.racers {
		storetest.Must(t, r.View(racer.checkLedger))
	}
	storetest.Must(t, r.Check(context.Background()))
	names := slices.DeleteFunc(storetest.Need(r.FS().List(r.Dir))(t), func(name string) bool { return !files.IsOwn(name) })
	// Windows cannot remove a file while a racer reads a checkpoint that links to it.
	if stats := r.Stats(); !r.windows && len(names) != stats.Tables+stats.ValueFiles {
		t.Fatalf("the closed store has %d tables and %d value files, and its folder %q", stats.Tables, stats.ValueFiles, names)
	}
}

// A racer is one goroutine's user of the store.
type racer struct {
	*race
	number int
	random *rand.Rand
	// acknowledged is what the racer's ledger must say. At 0 there is none.
	acknowledged int
	// watcher is read by its racer, and closed by any.
	watcher atomic.Pointer[drey.Watcher]
	feed    atomic.Pointer[drey.Feed]
	// staged is never put. Any racer discards it, perhaps after the store has closed.
	staged atomic.Pointer[drey.Staged]
}

// run makes random calls. Once the heat is over it makes some more, which meet
// Close in all its stages, and then calls Close itself.
func (r *racer) run() error {
	var err error
	for err == nil && r.callsLeft.Add(-1) > 0 {
		err = r.callStore()
	}
	for left := r.random.IntN(4); err == nil && left > 0; left-- {
		err = r.callStore()
	}
	r.callsLeft.Store(0)
	r.closing.Store(true)
	r.made.Store("DB.Close", true)
	if err = errors.Join(err, r.Close()); err == nil {
		err = r.callStore()
	}
	if err != nil {
		return fmt.Errorf("racer %d: %w", r.number, err)
	}
	return nil
}

func (r *racer) callStore() error {
	name, call := draw(r, "", storeCalls)
	if r.random.IntN(2) == 0 {
		name = storetest.OneOf(r.random, "DB.View", "DB.Update", "DB.Optimistic", "DB.Begin")
		call = storeCalls[name]
	}
	r.made.Store(name, true)
	return named(name, r.unlessClosed(call(r)))
}

// draw picks one of the calls, and returns it with its full name.
func draw[Call func(*racer) error | txCall | bucketCall](r *racer, prefix string, calls map[string]Call) (string, Call) {
	name := storetest.OneOf(r.random, slices.Sorted(maps.Keys(calls))...)
	return prefix + name, calls[name]
}

func named(name string, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}
