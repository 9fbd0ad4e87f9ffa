package experiment

import (
	"context"
	"errors"
	"time"

	"github.com/dreydb/drey/bench/internal/measure"
	"github.com/dreydb/drey/bench/internal/recordstore"
	"github.com/dreydb/drey/bench/internal/result"
)

const (
	addIndexRow = "add-index"
	// The writer beside a build pauses so long between commits, and has so many items.
	besidePause = 10 * time.Millisecond
	besideItems = million
)

// indexBuilding adds a unique index to a table of count records, while a writer adds more.
type indexBuilding struct{ count int }

func indexBuildCase(s Sizes) Case {
	b := indexBuilding{s.count("records.built")}
	return Case{
		Name: "build", Disk: 600 * s["records.built"],
		NotByDefault: []string{"drey-binary", "bolthold", "bolthold-tuned", "sqlite", "sqlite-tuned"},
		Steps:        []Step{{Run: b.fill}, {Rows: []string{addIndexRow}, Run: b.run}},
	}
}

func (b indexBuilding) use(e *Env, work func(recordstore.Builder, items) error) error {
	_, err := e.useRecords(func(s recordstore.Store) error {
		builder, ok := s.(recordstore.Builder)
		if !ok {
			return unavailable("its writers wait while it builds an index")
		}
		return work(builder, newItems(e.Seed, b.count+besideItems))
	})
	return err
}

func (b indexBuilding) fill(e *Env) error {
	return b.use(e, func(s recordstore.Builder, all items) error {
		for first := 0; first < b.count; first += fillBatch {
			if err := s.InsertUnindexed(all.between(first, min(first+fillBatch, b.count))); err != nil {
				return err
			}
		}
		return nil
	})
}

func (b indexBuilding) run(e *Env) error {
	var cost measure.Cost
	commits := measure.NewLatencies()
	usage, err := e.watch(func() error {
		return b.use(e, func(s recordstore.Builder, all items) error {
			return cost.Add(func() error { return b.buildBesideWriter(s, all, commits) })
		})
	})
	if err != nil {
		return err
	}
	if err := b.use(e, func(s recordstore.Builder, all items) error { return b.check(s, all, int(commits.Count())) }); err != nil {
		return err
	}
	r := e.row(addIndexRow)
	r.time("time", cost.Elapsed)
	r.percentiles(commits, result.P99)
	r.time("longest commit", commits.Percentile(100))
	r.memory(usage)
	return nil
}

func (b indexBuilding) buildBesideWriter(s recordstore.Builder, all items, commits measure.Latencies) error {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	built := make(chan error, 1)
	go func() { built <- s.BuildSKU(ctx) }()
	for i := b.count; i < all.count; i++ {
		item, start := all.at(i), time.Now()
		if err := s.InsertBeside(item); err != nil {
			stop()
			return errors.Join(err, <-built)
		}
		commits.Record(time.Since(start))
		select {
		case err := <-built:
			return err
		case <-time.After(besidePause):
		}
	}
	return <-built
}

// check finds by the new index a sample of the old records, and all that were added.
func (b indexBuilding) check(s recordstore.Builder, all items, added int) error {
	const sampled = 10_000
	for i := 0; i < b.count; i += b.count/sampled + 1 {
		if err := checkGet(s.BuiltBySKU, all.at(i)); err != nil {
			return err
		}
	}
	for _, item := range all.between(b.count, b.count+added) {
		if err := checkGet(s.BuiltBySKU, item); err != nil {
			return err
		}
	}
	return nil
}
