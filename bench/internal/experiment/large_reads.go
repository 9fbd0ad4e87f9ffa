package experiment

import (
	"errors"

	"github.com/dreydb/drey/bench/internal/data"
	"github.com/dreydb/drey/bench/internal/measure"
	"github.com/dreydb/drey/bench/internal/store"
	"github.com/dreydb/drey/bench/internal/system"
)

func getRow(class int, kind string) string { return "get-" + largeClasses[class].name + "-" + kind }

// classesToRead returns the classes that have a wanted read row.
func (r *largeRun) classesToRead() (classes []int) {
	for class := range largeClasses {
		if r.env.wants(getRow(class, "first"), getRow(class, "random"), getRow(class, "one")) {
			classes = append(classes, class)
		}
	}
	return classes
}

// getAt gets one of the keys of a class that the read rows use.
func (r *largeRun) getAt(g store.Getter, class, place int) error {
	return r.get(g, 2*r.readOrder.At(place)+class)
}

// getEach gets each of those keys once.
func (r *largeRun) getEach(g store.Getter, class int) error {
	for place := range r.reads {
		if err := r.getAt(g, class, place); err != nil {
			return err
		}
	}
	return nil
}

// cacheReads gives the page cache the same state for every store, which must be closed.
//
// What a load leaves cached, and in units of what size, depends on how long it
// took and how it wrote. So the files are dropped and read back in order. The
// system may drop pages again meanwhile, so those that the rows need are read
// last, through an Open of their own whose caches and checks end with it.
func (r *largeRun) cacheReads() error {
	classes := r.classesToRead()
	if len(classes) == 0 {
		return nil
	}
	if err := system.Evict(r.env.Dir); err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	if err := system.Warm(r.env.Dir); err != nil {
		return err
	}
	return r.env.use(store.Config{}, func(s store.Store) error {
		for _, class := range classes {
			if err := r.getEach(s, class); err != nil {
				return err
			}
		}
		return nil
	})
}

func (r *largeRun) readFirst(g store.Getter, class int) error {
	var cost measure.Cost
	before, beforeErr := system.ProcessIO()
	if err := cost.Add(func() error { return r.getEach(g, class) }); err != nil {
		return err
	}
	after, afterErr := system.ProcessIO()
	first := r.env.row(getRow(class, "first"))
	first.cost("op", cost, r.reads, false)
	if beforeErr == nil && afterErr == nil {
		first.details().bytes("read from disk", after.Fetched-before.Fetched)
	}
	return nil
}

func (r *largeRun) read(g store.Getter) error {
	random := data.NewRandom(r.env.Seed, 0)
	for _, class := range r.classesToRead() {
		if err := r.readFirst(g, class); err != nil {
			return err
		}
		err := r.env.repeat(r.duration,
			loop{row: getRow(class, "random"), op: func() error { return r.getAt(g, class, random.Below(r.reads)) }},
			loop{row: getRow(class, "one"), op: func() error { return r.getAt(g, class, 0) }},
		)
		if err != nil {
			return err
		}
	}
	return nil
}
