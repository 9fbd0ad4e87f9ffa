package tree

import (
	"cmp"
	"math"
	"slices"

	"github.com/dreydb/drey/internal/compress"
	"github.com/dreydb/drey/internal/dictionary"
	"github.com/dreydb/drey/internal/fault"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/table"
)

// chooseEncoder returns what the rewrite's tables are to be packed with, or nil.
//
// Any dictionary packs any rows rightly, if not well. So a sample may be read without
// verifying it afresh, and a failed read only ends it: the rewrite will report that.
func (c *Config) chooseEncoder(job *Rewrite) *dictionary.Encoder {
	const minBytes = 2 << 10 // less cannot pay for the smallest dictionary
	learner := c.Dir.Packer.Learner
	if learner == nil {
		return nil
	}
	census, err := takeCensus(job.Rows)
	if err != nil || census.totals.Keys == 0 {
		return nil
	}
	s := &textSampler{census: census, largeValueBytes: c.LargeValueBytes}
	textBytes, rowBytes := s.measureRow()
	rows := float64(census.totals.Keys)
	tableRows := min(float64(c.Table.Rows), float64(c.Table.TableBytes)/rowBytes)
	// A store that fills memtables will soon have full tables. A dictionary that suits
	// those saves packing it all again.
	if rows*rowBytes < float64(c.MemtableBytes/4) {
		tableRows = min(tableRows, rows)
	}
	if job.Budget > 0 {
		rows = min(rows, max(tableRows, float64(job.Budget)/rowBytes))
	}
	task := dictionary.Task{
		Sample: s.texts, Guess: compress.Guess,
		Bytes: int64(rows * textBytes), FileBytes: max(int64(tableRows*textBytes), c.MinPackedBytes),
	}
	if task.FileBytes < minBytes {
		return nil
	}
	task.Known, task.Filled = c.knownDictionaries(job)
	for _, d := range task.Known {
		if census.keeps(d.ID) {
			task.Kept = d
		}
	}
	return learner.Choose(task)
}

// keeps reports whether so few of a merge's rows are yet to be packed with a dictionary
// that looking for a better one would take longer than the merge.
//
// Many such merges may still change all the data. So one of them looks all the same,
// on average, for each quarter that is new. The newest run's number decides which, so
// that a job's steps agree, and nothing has to be remembered from one Open to the next.
func (c *census) keeps(id dictionary.ID) bool {
	var others int64
	for _, p := range c.parts {
		if p.table == nil {
			return false
		}
		if p.table.Dictionary != id {
			others += p.totals.Bytes
		}
	}
	share := float64(others) / float64(c.totals.Bytes)
	_, lot := math.Modf(float64(c.rows.sources[0].origin.ID) * math.Phi)
	return share < 1.0/16 && lot >= 4*share
}

// knownDictionaries returns the newest of the dictionaries in and beneath the
// rewrite, and those that the most data has. It also returns the share of the
// cache that all of them fill.
func (c *Config) knownDictionaries(job *Rewrite) (known []*dictionary.Dictionary, filled float64) {
	const most = 3
	type use struct {
		newest *table.Table
		bytes  int64
	}
	var uses []use
	var memory int64
	runs := slices.Clone(job.Older)
	for _, s := range job.Rows.sources {
		if s.origin != nil { // all of it, since the job's earlier steps lie outside the span
			runs = append(runs, s.origin)
		}
	}
	places := map[dictionary.ID]int{}
	for s := range (&Tree{Runs: runs}).Slices() {
		t := s.Table
		if t.DictionaryBytes == 0 {
			continue
		}
		i, ok := places[t.Dictionary]
		if !ok {
			i, places[t.Dictionary] = len(uses), len(uses)
			uses, memory = append(uses, use{newest: t}), memory+dictionary.ExpandedBytes(t.DictionaryBytes)
		}
		uses[i] = use{slices.MaxFunc([]*table.Table{t, uses[i].newest}, table.ByNumber), uses[i].bytes + s.Bytes()}
	}
	if len(uses) > most {
		slices.SortFunc(uses, func(a, b use) int { return table.ByNumber(b.newest, a.newest) })
		slices.SortStableFunc(uses[1:], func(a, b use) int { return cmp.Compare(b.bytes, a.bytes) })
	}
	for _, u := range uses[:min(len(uses), most)] {
		// The rewrite may need nothing else of that table, so it must outlast its damage.
		_ = fault.Guard(func() error {
			d, err := u.newest.ExpandedDictionary()
			if err == nil {
				known = append(known, d)
			}
			return err
		})
	}
	return known, float64(memory) / float64(max(c.Dir.Dictionaries.LimitBytes, 1))
}

// A textSampler finds what a table would pack: small values, and suffixes of keys.
type textSampler struct {
	census          *census
	largeValueBytes int
	previous        []byte
	values          row.Arena
}

// stretch yields a few neighbouring rows, each with its value and its suffix if those
// would be packed, and the weight of them all.
func (s *textSampler) stretch(visit func(r *row.Row, value, suffix []byte, weight float64) bool) bool {
	const stretchBytes = 1 << 10
	d, err := s.census.draw()
	s.previous = s.previous[:0]
	for r, bytes := d.row, 0; r != nil && err == nil; r = d.rest.Next() {
		var value, suffix []byte
		if len(s.previous) > 0 {
			suffix = table.PackableSuffix(s.previous, r.Key)
		}
		if r.Kind != row.Tombstone && !r.Kind.IsPointer() && len(r.Body()) < s.largeValueBytes {
			s.values.Recycle()
			value, err = r.Value(&s.values)
		}
		if len(value) < dictionary.MinBytes {
			value = nil
		}
		if !visit(r, value, suffix, d.weight) {
			return false
		}
		s.previous, bytes = append(s.previous[:0], r.Key...), bytes+len(r.Key)+len(value)
		if bytes >= stretchBytes {
			break
		}
	}
	return err == nil
}

// measureRow returns the average bytes of a row that would be packed, and its size
// in a table that is not.
func (s *textSampler) measureRow() (textBytes, rowBytes float64) {
	const stretches, pointerBytes = 64, 24
	var rows float64
	for range min(stretches, s.census.totals.Keys) {
		s.stretch(func(r *row.Row, value, suffix []byte, weight float64) bool {
			size := r.Size()
			if len(r.Payload) >= s.largeValueBytes {
				size = len(r.Key) + pointerBytes
			}
			rows, rowBytes, textBytes = rows+weight, rowBytes+weight*float64(size), textBytes+weight*float64(len(value)+len(suffix))
			return true
		})
	}
	if rows == 0 {
		return 0, 1
	}
	return textBytes / rows, rowBytes / rows
}

// texts is a dictionary.Sample. It ends once it has seen as many rows as there are.
func (s *textSampler) texts(yield func([]byte) bool) {
	left := s.census.totals.Keys
	visit := func(_ *row.Row, value, suffix []byte, _ float64) bool {
		left--
		return (value == nil || yield(value)) && (suffix == nil || yield(suffix))
	}
	for ; left > 0 && s.stretch(visit); left-- {
	}
}
