package experiment

import (
	"slices"

	"github.com/dreydb/drey/bench/internal/store"
)

var busy = Experiment{
	Name:    "busy",
	Summary: "Stores that get no time to settle: reads among writes, short lives, many buckets, compaction and followers",
	Cases: func(s Sizes) []Case {
		cases := []Case{overwritesCase(s), afterLoadCase(s), trickleCase(s), commandCase(s), bucketsCase(s)}
		for i := range cases {
			cases[i].NotByDefault = slices.Concat(cases[i].NotByDefault, compressingStores)
		}
		return append(cases, compactCase(s), followCase(s))
	},
}

// The rows of this experiment have values of that many bytes, unless they say otherwise.
const busyValueSize = 128

// stepFromEmpty is a step that measures one row in an empty folder.
func stepFromEmpty(name string, work func(*Env, row) error) Step {
	return Step{Rows: []string{name}, Run: func(e *Env) error {
		return e.once(func(e *Env) error { return work(e, e.row(name)) })
	}}
}

// fillSettled leaves a settled store of the rows. It is not timed, so it loads
// them in the quickest way: in order and unsynced.
func (e *Env) fillSettled(set *dataset) error {
	sorted := *set
	sorted.order = nil
	err := e.use(store.Config{Unsynced: true, Sorted: true}, func(s store.Store) error { return sorted.newBatch(fillBatch).load(s.Write) })
	if err != nil {
		return err
	}
	return e.use(store.Config{}, store.Store.Settle)
}
