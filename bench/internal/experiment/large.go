package experiment

import (
	"errors"
	"fmt"
	"time"

	"github.com/dreydb/drey/bench/internal/data"
	"github.com/dreydb/drey/bench/internal/measure"
	"github.com/dreydb/drey/bench/internal/remote"
	"github.com/dreydb/drey/bench/internal/store"
	"github.com/dreydb/drey/bench/internal/system"
)

var large = Experiment{
	Name:    "large",
	Summary: "Values of 64 kB and 2,932 kB, directly and through gRPC, and one of gigabytes as a stream",
	Floor:   "appending each value to one file, and fdatasync",
	Cases: func(s Sizes) []Case {
		return []Case{largeCase(s, "direct"), largeCase(s, "grpc"), streamCase(s)}
	},
}

// Even ids have the first of these sizes, and odd ids the second.
var largeClasses = [2]struct {
	name string
	size int
}{{"small", 64 * thousand}, {"large", 2932 * thousand}}

const populateRow = "populate"

type largeValues struct {
	pairs, reads, writes int
	duration             time.Duration
	remote               bool
}

func largeCase(s Sizes, name string) Case {
	pairs := s.count("large.keys") / 2
	l := largeValues{pairs, min(s.count("large.reads"), pairs), s.count("large.writes"), s.duration("large.time"), name == "grpc"}
	c := Case{Name: name, Disk: (3*int64(pairs)/2 + 2*int64(l.writes)) * 3 * million}
	c.Steps = []Step{{Rows: []string{populateRow}, Run: l.run}}
	for _, format := range []string{"get-%s-first", "get-%s-random", "get-%s-one", "set-%s"} {
		for _, class := range largeClasses {
			c.Steps[0].Rows = append(c.Steps[0].Rows, fmt.Sprintf(format, class.name))
		}
	}
	if !l.remote {
		c.Floor = Step{Rows: []string{populateRow, "set-small", "set-large"}, Run: l.floor}
	}
	return c
}

// largeRun is the state of one run.
type largeRun struct {
	largeValues
	env     *Env
	sets    [2]*dataset // by class; they share their keys
	readers [2]*reader
	held    map[int]int // the version of each id that was set
	key     []byte

	readOrder *data.Shuffle // It picks the pairs that the read rows get.
}

func (l largeValues) start(e *Env) *largeRun {
	r := &largeRun{largeValues: l, env: e, held: map[int]int{}, readOrder: data.NewShuffle(e.Seed, l.pairs)}
	for i, class := range largeClasses {
		r.sets[i] = randomSet(e.Seed, 2*l.pairs, 16, class.size)
		r.readers[i] = r.sets[i].newReader(e.Seed)
	}
	return r
}

func (r *largeRun) put(p store.Putter, id, version int) error {
	set := r.sets[id%2]
	r.key = set.keys.Append(r.key[:0], id)
	return p.Put(r.key, set.values.At(id, version))
}

func (r *largeRun) get(g store.Getter, id int) error { return r.readers[id%2].get(g, id, r.held[id]) }

// largeWrite is a row that writes count values.
type largeWrite struct {
	row   string
	count int
	write func(store.Putter) error
}

func (r *largeRun) populating() largeWrite {
	return largeWrite{populateRow, 1, func(p store.Putter) (err error) {
		for i := 0; i < 2*r.pairs && err == nil; i++ {
			err = r.put(p, r.sets[0].id(i), 0)
		}
		return err
	}}
}

func (r *largeRun) setting(class int) largeWrite {
	return largeWrite{"set-" + largeClasses[class].name, r.writes, func(p store.Putter) (err error) {
		random := data.NewRandom(r.env.Seed, class)
		for i := 0; i < r.writes && err == nil; i++ {
			id := 2*random.Below(r.pairs) + class
			r.held[id]++
			err = r.put(p, id, r.held[id])
		}
		return err
	}}
}

func (r *largeRun) record(w largeWrite, cost measure.Cost) {
	if w.row == populateRow {
		r.env.row(w.row).time("time", cost.Elapsed)
	} else {
		r.env.row(w.row).cost("op", cost, w.count, false)
	}
}

// connect gives work the store itself, or a client of a service around it.
func (r *largeRun) connect(s store.Store, work func(remote.Backend) error) error {
	if !r.remote {
		return work(s)
	}
	client, err := remote.Serve(s)
	if err != nil {
		return err
	}
	return errors.Join(work(client), client.Close())
}

func (r *largeRun) write(w largeWrite) error {
	s, err := r.env.open(store.Config{})
	if err != nil {
		return err
	}
	var cost measure.Cost
	err = r.connect(s, func(b remote.Backend) error { return cost.Add(func() error { return w.write(b) }) })
	if err := errors.Join(err, cost.Add(s.Close)); err != nil {
		return err
	}
	r.record(w, cost)
	return nil
}

// check reads every value that was set, and some others.
func (r *largeRun) check(s store.Store) error {
	for id := range r.held {
		if err := r.get(s, id); err != nil {
			return err
		}
	}
	const sampled = 100
	order := data.NewShuffle(r.env.Seed+1, 2*r.pairs)
	for i := range min(sampled, 2*r.pairs) {
		if err := r.get(s, order.At(i)); err != nil {
			return err
		}
	}
	return nil
}

func (l largeValues) run(e *Env) error {
	r := l.start(e)
	if err := r.write(r.populating()); err != nil {
		return err
	}
	size, err := system.DiskUse(e.Dir)
	if err != nil {
		return err
	}
	e.row(populateRow).details().bytes("size on disk", size)
	if err := r.cacheReads(); err != nil {
		return err
	}
	start := time.Now()
	err = e.use(store.Config{Reading: true}, func(s store.Store) error {
		e.row(populateRow).details().time("Open afterwards", time.Since(start)) // what Preload costs
		return r.connect(s, func(b remote.Backend) error { return r.read(b) })
	})
	for class := range largeClasses {
		if w := r.setting(class); err == nil && e.wants(w.row) {
			err = r.write(w)
		}
	}
	if err != nil {
		return err
	}
	return e.use(store.Config{}, r.check)
}

func (l largeValues) floor(e *Env) error {
	r := l.start(e)
	for _, w := range []largeWrite{r.setting(0), r.setting(1), r.populating()} {
		if !e.wants(w.row) {
			continue
		}
		cost, err := e.timedFloor(store.Config{}, 0, func(file store.Writer) error { return w.write(file) })
		if err != nil {
			return err
		}
		r.record(w, cost)
	}
	return nil
}
