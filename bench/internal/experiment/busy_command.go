package experiment

import (
	"errors"

	"github.com/dreydb/drey/bench/internal/measure"
	"github.com/dreydb/drey/bench/internal/store"
	"github.com/dreydb/drey/bench/internal/system"
)

// commanding uses a store as a command-line program does, many times over. Each
// use finds whatever the ones before it left, so work that Close puts off is paid for.
type commanding struct{ count, commands int }

func commandCase(s Sizes) Case {
	c := commanding{s.count("busy.stored"), s.count("busy.commands")}
	return Case{Name: "command", Disk: s["busy.stored"] * thousand, Steps: []Step{stepFromEmpty("open-get-put-close", c.run)}}
}

func (c commanding) run(e *Env, r row) error {
	set := randomSet(e.Seed, c.count, 16, busyValueSize)
	if err := e.fillSettled(set); err != nil {
		return err
	}
	if err := errors.Join(e.audit(set, allAt(0)), system.Quiesce(e.Dir)); err != nil {
		return err
	}
	reader, held := set.newReader(e.Seed), make([]int, set.count)
	getAndPut := func(s store.Store) error {
		id := reader.random.Below(set.count)
		if err := reader.get(s, id, held[id]); err != nil {
			return err
		}
		held[id]++
		return s.Put(reader.key, set.values.At(id, held[id]))
	}
	var cost measure.Cost
	err := cost.Add(func() error {
		for range c.commands {
			if err := e.use(store.Config{}, getAndPut); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	r.cost("op", cost, c.commands, false)
	return e.audit(set, func(id int) int { return held[id] })
}
