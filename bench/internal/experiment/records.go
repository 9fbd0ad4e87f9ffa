package experiment

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dreydb/drey/bench/internal/data"
	"github.com/dreydb/drey/bench/internal/measure"
	"github.com/dreydb/drey/bench/internal/recordstore"
	"github.com/dreydb/drey/bench/internal/system"
)

var typedRecords = Experiment{
	Name:    "records",
	Summary: "Structs in a table with three indexes",
	Cases: func(s Sizes) []Case {
		c := cataloguing{s.count("records.count"), s.count("records.singles"), s.duration("records.time")}
		return []Case{{
			Name: "items", Disk: 2 * thousand * (s["records.count"] + s["records.singles"]),
			Steps: []Step{{Rows: []string{insertManyRow, getUniqueRow, rangePageRow, insertOneRow}, Run: c.run}},
		}, indexBuildCase(s)}
	},
	columns: func() (columns []Column) {
		for _, k := range recordstore.Kinds() {
			columns = append(columns, Column{Store: k.Store, Module: k.Module, Default: true, Secondary: k.Secondary})
		}
		return columns
	},
}

const (
	insertManyRow, insertOneRow = "insert-1000", "insert-1"
	getUniqueRow, rangePageRow  = "get-unique", "page50"

	itemsPerCommit, itemsPerPage, itemsPerOwner = 1000, 50, 10
)

// items makes records. Their ids ascend, and the keys of every index come in random order.
type items struct {
	count             int
	skus              *data.RandomKeys
	skuOrder, updates *data.Shuffle
	seed              uint64
}

func newItems(seed uint64, count int) items {
	return items{count, data.NewRandomKeys(seed, count, 16, ""), data.NewShuffle(seed+1, count), data.NewShuffle(seed, count), seed}
}

// firstUpdate is a Unix time, so every Updated has the same number of digits.
const firstUpdate = 1_700_000_000

var summaryWords = []string{"small", "copper", "kettle", "with", "a", "whistle", "for", "camping", "sturdy", "handle", "and", "lid"}

func (s items) at(i int) recordstore.Item {
	random := data.NewRandom(s.seed, i)
	summary := make([]byte, 0, 80)
	for len(summary) < 60 {
		summary = append(append(summary, summaryWords[random.Below(len(summaryWords))]...), ' ')
	}
	return recordstore.Item{
		ID: int64(i + 1), SKU: hex.EncodeToString(s.skus.Append(nil, s.skuOrder.At(i))[:8]), Owner: fmt.Sprint("owner-", random.Below(s.count/itemsPerOwner+1)),
		Updated: firstUpdate + int64(s.updates.At(i)), Summary: string(summary), Price: int64(random.Below(100_000)), InStock: i%3 > 0,
	}
}

func (s items) between(first, end int) (list []recordstore.Item) {
	for i := first; i < end; i++ {
		list = append(list, s.at(i))
	}
	return list
}

// useRecords opens the store, does work and closes it. It returns the cost of the last two.
func (e *Env) useRecords(work func(recordstore.Store) error) (cost measure.Cost, err error) {
	kind, _ := recordstore.Find(e.Store)
	s, err := kind.Open(e.Dir)
	if err != nil {
		return cost, err
	}
	err = cost.Add(func() error { return errors.Join(work(s), s.Close()) })
	return cost, err
}

type cataloguing struct {
	count, singles int
	duration       time.Duration
}

func (c cataloguing) run(e *Env) error {
	all := newItems(e.Seed, c.count+c.singles).between(0, c.count+c.singles)
	loaded, singles := all[:c.count], all[c.count:]
	cost, err := insertItems(e, loaded, itemsPerCommit)
	if err != nil {
		return err
	}
	size, err := system.DiskUse(e.Dir)
	if err != nil {
		return err
	}
	if _, err := e.useRecords(func(s recordstore.Store) error { return c.read(e, s, byUpdate(loaded)) }); err != nil {
		return err
	}
	e.row(insertManyRow).cost("record", cost, len(loaded), false)
	e.row(insertManyRow).bytes("size on disk", size)
	if !e.wants(insertOneRow) {
		return nil
	}
	cost, err = insertItems(e, singles, 1)
	if err != nil {
		return err
	}
	if _, err := e.useRecords(func(s recordstore.Store) error { return checkItems(s, byUpdate(all)) }); err != nil {
		return err
	}
	e.row(insertOneRow).cost("record", cost, len(singles), false)
	return nil
}

func insertItems(e *Env, list []recordstore.Item, perCommit int) (measure.Cost, error) {
	if err := system.Quiesce(e.Dir); err != nil {
		return measure.Cost{}, err
	}
	return e.useRecords(func(s recordstore.Store) error {
		for batch := range slices.Chunk(list, perCommit) {
			if err := s.Insert(batch); err != nil {
				return err
			}
		}
		return nil
	})
}

func byUpdate(list []recordstore.Item) []recordstore.Item {
	return slices.SortedFunc(slices.Values(list), func(a, b recordstore.Item) int { return cmp.Compare(a.Updated, b.Updated) })
}

func (c cataloguing) read(e *Env, s recordstore.Store, sorted []recordstore.Item) error {
	if err := checkItems(s, sorted); err != nil { // also the warm-up
		return err
	}
	random := data.NewRandom(e.Seed, 0)
	return e.repeat(c.duration,
		loop{row: getUniqueRow, op: func() error { return checkGet(s.BySKU, sorted[random.Below(len(sorted))]) }},
		loop{row: rangePageRow, op: func() error { return checkPage(s, sorted[random.Below(len(sorted)-itemsPerPage+1):], itemsPerPage) }},
	)
}

// checkItems reads every item by one index, and some by each of the others.
func checkItems(s recordstore.Store, sorted []recordstore.Item) error {
	if err := errors.Join(checkPage(s, sorted, len(sorted)+1), checkGet(s.BySKU, sorted[0])); err != nil {
		return err
	}
	owner := sorted[0].Owner
	got, err := s.ByOwner(owner)
	want := slices.DeleteFunc(slices.Clone(sorted), func(item recordstore.Item) bool { return item.Owner != owner })
	if err == nil && !slices.Equal(byUpdate(got), want) {
		return fmt.Errorf("%w: the %d items of %s are not the %d written", errWrongData, len(got), owner, len(want))
	}
	return err
}

func checkGet(bySKU func(string) (recordstore.Item, error), want recordstore.Item) error {
	got, err := bySKU(want.SKU)
	if err == nil && got != want {
		return fmt.Errorf("%w: got %+v for %+v", errWrongData, got, want)
	}
	return err
}

func checkPage(s recordstore.Store, rest []recordstore.Item, limit int) error {
	got, err := s.Page(rest[0].Updated, limit)
	if err == nil && !slices.Equal(got, rest[:min(limit, len(rest))]) {
		return fmt.Errorf("%w: the page from %d is not what was written", errWrongData, rest[0].Updated)
	}
	return err
}
