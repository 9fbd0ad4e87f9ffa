package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/server/client"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

var (
	rounds = flag.Int("rounds", 1, "how many times to go through the faults")
	seed   = flag.Uint64("seed", 1, "the seed of the load, and of the order of the faults")
)

// request is a get of key, or with a value a put, or with swap a put if the key
// holds old. The empty string stands for no value.
type request struct {
	key, value, old string
	swap            bool
}

type reply struct {
	value            string
	swapped, unknown bool
}

var registers = porcupine.Model{
	Partition: func(history []porcupine.Operation) (parts [][]porcupine.Operation) {
		byKey := map[string][]porcupine.Operation{}
		for _, op := range history {
			key := op.Input.(request).key
			byKey[key] = append(byKey[key], op)
		}
		for _, part := range byKey {
			parts = append(parts, part)
		}
		return parts
	},
	Init: func() any { return "" },
	Step: func(state, input, output any) (bool, any) {
		in, out := input.(request), output.(reply)
		switch {
		case in.value == "":
			return out.value == state, state
		case !in.swap:
			return true, in.value
		case in.old == state:
			return out.swapped || out.unknown, in.value
		}
		return !out.swapped, state
	},
}

// load is clients at work, and all that they have seen.
type load struct {
	t     *testing.T
	start time.Time
	stop  context.CancelFunc
	work  sync.WaitGroup

	writes  atomic.Int64
	mu      sync.Mutex
	history []porcupine.Operation
	ledger  []string     // keys that were each written once, and acknowledged
	sums    []int64      // that increments of one key gave
	refused atomic.Int64 // increments, since some member was too old
}

func startLoad(t *testing.T, c *testCluster) *load {
	l := &load{t: t, start: time.Now()}
	ctx, stop := context.WithCancel(t.Context())
	l.stop = stop
	t.Cleanup(l.work.Wait)
	worker := func(id int, step func(random *rand.Rand, unique string)) {
		l.work.Go(func() {
			random := rand.New(rand.NewPCG(*seed, uint64(id)))
			for n := 0; ctx.Err() == nil; n++ {
				step(random, fmt.Sprint(id, "/", n))
				time.Sleep(2 * time.Millisecond)
			}
		})
	}
	for i, m := range c.members {
		failingOver := dial(t, nil, m.address)
		put(t, failingOver, "warm", "up")
		worker(3*i, func(random *rand.Rand, unique string) { l.mix(failingOver, random, unique) })
		worker(3*i+1, func(_ *rand.Rand, unique string) { l.enter(failingOver, unique) })
		worker(100+i, func(*rand.Rand, string) { l.count(failingOver) })
		worker(3*i+2, func(random *rand.Rand, _ string) { l.readFrom(m, random) })
	}
	return l
}

func (l *load) record(in request, do func(context.Context) (reply, error)) reply {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	op := porcupine.Operation{Input: in, Call: int64(time.Since(l.start))}
	out, err := do(ctx)
	op.Return = int64(time.Since(l.start))
	if errors.Is(err, client.ErrOutcomeUnknown) {
		out, op.Return = reply{unknown: true}, math.MaxInt64
	} else if err != nil {
		return out
	}
	op.Output = out
	l.mu.Lock()
	defer l.mu.Unlock()
	l.history = append(l.history, op)
	return out
}

func anyRegister(random *rand.Rand) string { return fmt.Sprint("register", random.IntN(3)) }

// mix reads a register, and then puts or swaps it.
func (l *load) mix(c *client.Client, random *rand.Rand, unique string) {
	name := anyRegister(random)
	key := []byte(name)
	old := l.record(request{key: name}, func(ctx context.Context) (reply, error) {
		value, err := c.Get(ctx, key)
		if errors.Is(err, drey.ErrNotFound) {
			err = nil
		}
		return reply{value: string(value)}, err
	}).value
	in := request{key: name, value: unique, old: old, swap: old != "" && random.IntN(2) == 0}
	l.record(in, func(ctx context.Context) (out reply, err error) {
		if !in.swap {
			return out, c.Put(ctx, key, []byte(unique))
		}
		out.swapped, err = c.Txn(ctx, []client.Condition{client.Equals(key, []byte(old))}, client.Put(key, []byte(unique)))
		return out, err
	})
}

// readFrom stays with one member, even if that is cut off or deposed.
func (l *load) readFrom(m *member, random *rand.Rand) {
	name := anyRegister(random)
	l.record(request{key: name}, func(ctx context.Context) (reply, error) {
		response, err := m.store.Get(ctx, &dreyv1.GetRequest{Key: []byte(name)})
		if status.Code(err) == codes.NotFound {
			err = nil
		}
		return reply{value: string(response.GetValue())}, err
	})
}

const fleetingTTL = 50 * time.Millisecond

// enter adds a key to the ledger. The client must see that through any fault,
// and a second application would find the key there.
func (l *load) enter(c *client.Client, unique string) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	key := []byte(unique)
	added, err := c.Bucket("ledger").Txn(ctx, []client.Condition{client.Missing(key)},
		client.Put(key, nil), client.PutTTL(key, nil, fleetingTTL).In("fleeting"))
	if !added {
		l.t.Errorf("%s was not added: %v", unique, err)
		return
	}
	l.writes.Add(1)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ledger = append(l.ledger, unique)
}

// count increments a key. A second application would leave a gap in the sums.
func (l *load) count(c *client.Client) {
	time.Sleep(10 * time.Millisecond)
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	sum, err := c.Increment(ctx, []byte("counter"), 1)
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case err == nil:
		l.sums = append(l.sums, sum)
	case errors.Is(err, errors.ErrUnsupported):
		l.refused.Add(1)
	default:
		l.t.Errorf("an increment failed: %v", err)
	}
}

func (l *load) counted() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.sums)
}

func (l *load) awaitWrites() {
	l.t.Helper()
	want := l.writes.Load() + 50
	eventually(l.t, "writes go on", func() bool { return l.writes.Load() >= want })
}

func (l *load) check(c *client.Client) {
	l.stop()
	l.work.Wait()
	var kept []string
	for key, err := range c.Bucket("ledger").Keys(within(l.t, patience), drey.Range{}) {
		must(l.t, err)
		kept = append(kept, string(key))
	}
	if slices.Sort(l.ledger); !slices.Equal(kept, l.ledger) {
		l.t.Errorf("the ledger has %d keys, which are not the %d that were acknowledged", len(kept), len(l.ledger))
	}
	slices.Sort(l.sums)
	for i, sum := range l.sums {
		if sum != int64(i+1) {
			l.t.Fatalf("increment %d gave %d", i+1, sum)
		}
	}
	wantValue(l.t, c, "counter", fmt.Sprint(len(l.sums)))
	if !porcupine.CheckOperations(registers, l.history) {
		l.t.Error("the history is not linearizable")
	}
	l.t.Logf("checked %d calls on registers, %d ledger entries and %d increments", len(l.history), len(l.ledger), len(l.sums))
}

var faults = []struct {
	name  string
	cause func(*testCluster, *load)
}{
	{"kill the leader", func(c *testCluster, l *load) {
		leader := c.leader()
		leader.kill()
		l.awaitWrites()
		leader.start()
	}},
	{"cut off the leader", func(c *testCluster, l *load) {
		c.isolate(c.leader())
		l.awaitWrites()
		c.heal()
	}},
	{"stop the leader", func(c *testCluster, _ *load) {
		leader := c.leader()
		leader.stop()
		leader.start()
	}},
	{"kill all", func(c *testCluster, _ *load) {
		for _, m := range c.members {
			m.kill()
		}
		c.start()
	}},
	{"wipe the leader", func(c *testCluster, l *load) {
		leader := c.leader()
		for _, m := range c.others(leader) {
			m.awaitLog("compacting logs")
		}
		leader.wipe()
		leader.start()
		c.awaitVoters()
		leader.awaitLog("Installed remote snapshot")
	}},
}

func TestHistoriesAreLinearizable(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, "--snapshot-after", "200KiB")
	consumed := startConsumer(t, c.dial())
	l := startLoad(t, c)
	random := rand.New(rand.NewPCG(*seed, 0))
	for range *rounds {
		for _, i := range random.Perm(len(faults)) {
			l.awaitWrites()
			t.Log(time.Since(l.start).Round(time.Millisecond), faults[i].name)
			faults[i].cause(c, l)
			c.awaitVoters()
		}
	}
	l.awaitWrites()
	l.check(c.dial())
	consumed.check(c, l)
	c.awaitEqualCopies()
	for _, m := range c.members {
		m.stop()
		db, err := drey.Open(filepath.Join(m.dir, "data"), &drey.Options{ReadOnly: true})
		must(t, err)
		must(t, errors.Join(db.Check(t.Context()), db.Close()))
	}
}

func TestModelRejectsAStaleRead(t *testing.T) {
	if porcupine.CheckOperations(registers, []porcupine.Operation{
		{Input: request{key: "k", value: "1"}, Output: reply{}, Call: 0, Return: 1},
		{Input: request{key: "k", value: "2", old: "1", swap: true}, Output: reply{swapped: true}, Call: 2, Return: 3},
		{Input: request{key: "k"}, Output: reply{value: "1"}, Call: 4, Return: 5},
	}) {
		t.Fatal("it was accepted")
	}
}
