package experiment

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/dreydb/drey/bench/internal/data"
	"github.com/dreydb/drey/bench/internal/result"
)

// Preset is a choice of every size.
type Preset int

// The presets.
const (
	Tiny  Preset = iota // proves that everything runs; its figures mean nothing
	Small               // a timed load outgrows a write buffer of 64 MiB, unless Full's is no larger
	Full                // as published
)

// Knob is one size that can be set.
type Knob struct {
	Name, Help string
	unit       result.Unit
	presets    [3]int64
	least      int64
	most       int64 // zero is mostOfAnything
}

const (
	thousand = 1_000
	million  = 1_000_000
	billion  = 1_000_000_000
	mebibyte = 1 << 20
	ms       = int64(time.Millisecond)

	mostOfAnything = 1 << 42
)

// Knobs lists the sizes. Each belongs to the experiment that its name starts with.
var Knobs = []Knob{
	{"point.keys", "keys loaded for the read rows", result.Count, [3]int64{2 * thousand, million, million}, 200, 0},
	{"point.puts", "synced Puts; 4 times as many in parallel, 25 times unsynced", result.Count, [3]int64{8, 2 * thousand, 2 * thousand}, 4, data.MaxNumbered / unsyncedFactor},
	{"point.time", "time spent on each read row", result.Nanoseconds, [3]int64{2 * ms, 150 * ms, 300 * ms}, ms, 0},
	{"point.writing", "time spent seeking while another goroutine writes", result.Nanoseconds, [3]int64{20 * ms, 15_000 * ms, 15_000 * ms}, ms, 0},
	{"point.rate", "keys that it writes in a second", result.Count, [3]int64{20 * thousand, 20 * thousand, 20 * thousand}, commitsPerSecond, 0},
	{"real.documents", "most bytes of documents; the Go tree may give fewer", result.Bytes, [3]int64{500 * thousand, 100 * million, 300 * million}, 500 * thousand, 0},
	{"real.entries", "most index entries; the Go tree may give fewer", result.Count, [3]int64{2500, 2 * million, 3 * million}, 200, 0},
	{"real.time", "least time spent on each read row", result.Nanoseconds, [3]int64{2 * ms, 150 * ms, 500 * ms}, ms, 0},
	{"busy.keys", "keys of the store that is overwritten between seeks", result.Count, [3]int64{3 * thousand, million, 2 * million}, 200, 0},
	{"busy.turns", "turns of 1,000 overwrites and 200 seeks", result.Count, [3]int64{2, 300, 300}, 1, 0},
	{"busy.loaded", "keys loaded just before the seeks", result.Count, [3]int64{2 * thousand, million, million}, 200, 0},
	{"busy.time", "least time spent on those seeks, and on walking the buckets", result.Nanoseconds, [3]int64{2 * ms, 300 * ms, 300 * ms}, ms, 0},
	{"busy.settled", "bytes in the settled store that gets five Puts a second", result.Bytes, [3]int64{200 * thousand, 64 * million, 64 * million}, 100 * thousand, 0},
	{"busy.trickle", "time for which its pages are read", result.Nanoseconds, [3]int64{20 * ms, 10_000 * ms, 20_000 * ms}, ms, 0},
	{"busy.stored", "keys of the store that is opened for each command", result.Count, [3]int64{500, 10 * thousand, 10 * thousand}, 2, 0},
	{"busy.commands", "times that it is opened", result.Count, [3]int64{3, 200, 200}, 1, 0},
	{"busy.buckets", "small buckets in one parent", result.Count, [3]int64{200, 100 * thousand, 300 * thousand}, 1, data.MaxNumbered},
	{"busy.pairs", "pairs of turns, each as long as busy.time, with a follower and without", result.Count, [3]int64{1, 11, 21}, 1, 0},
	{"busy.documents", "most bytes of documents to compact", result.Bytes, [3]int64{500 * thousand, 100 * million, 300 * million}, 500 * thousand, 0},
	{"memory.data", "bytes written", result.Bytes, [3]int64{2 * million, billion, 5 * billion}, 1, 0},
	{"memory.value", "size of a value; batches hold 100, 250 and 1,000", result.Bytes, [3]int64{thousand, 100 * thousand, 100 * thousand}, 16, 100 * million},
	{"large.keys", "keys; the other published size is 50k", result.Count, [3]int64{4, 500, 10 * thousand}, 4, 0},
	{"large.reads", "distinct keys of each size in the random Gets", result.Count, [3]int64{2, 250, 2 * thousand}, 1, 0},
	{"large.writes", "Sets of each size", result.Count, [3]int64{2, 100, 200}, 1, 0},
	{"large.time", "time spent on each warm Get row", result.Nanoseconds, [3]int64{2 * ms, 150 * ms, 500 * ms}, ms, 0},
	{"large.stream", "size of the value that is streamed", result.Bytes, [3]int64{million, billion, 5 * billion}, 100 * thousand, billion * thousand},
	{"table.rows", "rows", result.Count, [3]int64{5 * thousand, 2 * million, 5 * million}, 100, 50 * million},
	{"table.time", "least time spent on each row", result.Nanoseconds, [3]int64{2 * ms, 150 * ms, 500 * ms}, ms, 0},
	{"open.keys", "keys; the other published sizes are 200M and 2G", result.Count, [3]int64{5 * thousand, 5 * million, 20 * million}, 100, 0},
	{"open.gets", "random Gets before memory is read", result.Count, [3]int64{500, 200 * thousand, million}, 1, 0},
	{"open.tail", "keys written just before the kill", result.Count, [3]int64{500, million, million}, 1, 0},
	{"open.wait", "longest time for a rival's random Gets", result.Nanoseconds, [3]int64{1000 * ms, 1000 * ms, 5000 * ms}, ms, 0},
	{"ycsb.records", "records of 1 kB", result.Count, [3]int64{thousand, 600 * thousand, 5 * million}, 200, 0},
	{"ycsb.time", "time spent on each row", result.Nanoseconds, [3]int64{5 * ms, 1000 * ms, 2000 * ms}, ms, 0},
	{"ycsb.limit", "memory limit of the limited rows; 0 is a quarter of the data", result.Bytes, [3]int64{}, 0, 0},
	{"churn.data", "live bytes before any is deleted or overwritten", result.Bytes, [3]int64{million, 300 * million, billion}, million, 0},
	{"churn.slack", "disk allowed beyond 1.5 times the live data", result.Bytes, [3]int64{64 * mebibyte, 64 * mebibyte, 64 * mebibyte}, 0, 0},
	{"churn.wait", "longest wait for disk to come back, and for the queue", result.Nanoseconds, [3]int64{100 * ms, 15_000 * ms, 30_000 * ms}, ms, 0},
	{"churn.ttl", "life of the keys that expire", result.Nanoseconds, [3]int64{20 * ms, 3000 * ms, 10_000 * ms}, ms, 0},
	{"churn.pops", "pops and pushes of the queue", result.Count, [3]int64{200, 200 * thousand, million}, queueSegments, data.MaxNumbered - queueLength},
	{"scale.data", "bytes in the transaction of large values", result.Bytes, [3]int64{2 * million, billion, 5 * billion}, million, 0},
	{"scale.rows", "keys in the transaction of small values", result.Count, [3]int64{5 * thousand, 5 * million, 50 * million}, 100, 0},
	{"scale.keys", "keys of the smaller load; the larger has ten times as many", result.Count, [3]int64{thousand, 2 * million, 10 * million}, 100, 0},
	{"scale.wait", "longest time for a load; a slower store's time is shown as a bound", result.Nanoseconds, [3]int64{60_000 * ms, 300_000 * ms, 1_800_000 * ms}, ms, 0},
	{"scale.idle", "time that the idle store is watched", result.Nanoseconds, [3]int64{20 * ms, 2000 * ms, 10_000 * ms}, ms, 0},
	{"records.count", "records inserted 1,000 to a transaction, and then read", result.Count, [3]int64{200, 100 * thousand, 100 * thousand}, itemsPerPage, 100 * million},
	{"records.singles", "further records inserted one to a transaction", result.Count, [3]int64{4, 2 * thousand, 2 * thousand}, 1, 100 * million},
	{"records.time", "time spent on each read row", result.Nanoseconds, [3]int64{2 * ms, 150 * ms, 500 * ms}, ms, 0},
	{"records.built", "records in the table that gains an index", result.Count, [3]int64{2 * thousand, million, 10 * million}, 1, billion},
}

// Preset returns the knob's value in a preset, as text.
func (k Knob) Preset(p Preset) string { return k.format(k.presets[p]) }

// format is exact, so that parse gives n back.
func (k Knob) format(n int64) string {
	if k.unit == result.Nanoseconds {
		return time.Duration(n).String()
	}
	if k.unit == result.Bytes && n > 0 && n%mebibyte == 0 {
		return fmt.Sprintf("%dMiB", n/mebibyte)
	}
	prefixes := []string{"", "k", "M", "G"}
	for n > 0 && n%thousand == 0 && len(prefixes) > 1 {
		n, prefixes = n/thousand, prefixes[1:]
	}
	text := strconv.FormatInt(n, 10) + prefixes[0]
	if k.unit == result.Bytes {
		text += "B"
	}
	return text
}

func (k Knob) parse(text string) (int64, error) {
	if k.unit == result.Nanoseconds {
		d, err := time.ParseDuration(text)
		return int64(d), err
	}
	n, err := humanize.ParseBytes(text)
	return int64(min(n, mostOfAnything+1)), err
}

// Sizes holds a value for every knob.
type Sizes map[string]int64

// NewSizes returns a preset, changed by settings of the form name=value.
func NewSizes(p Preset, settings ...string) (Sizes, error) {
	sizes := Sizes{}
	for _, k := range Knobs {
		sizes[k.Name] = k.presets[p]
	}
	for _, setting := range settings {
		name, text, _ := strings.Cut(setting, "=")
		i := slices.IndexFunc(Knobs, func(k Knob) bool { return k.Name == name })
		if i < 0 {
			return nil, fmt.Errorf("there is no size %q; the list command shows them", name)
		}
		k := Knobs[i]
		n, err := k.parse(text)
		switch {
		case err != nil:
			return nil, fmt.Errorf("%s takes a value such as %s, not %q", name, k.Preset(Full), text)
		case n < k.least:
			return nil, fmt.Errorf("%s must be at least %s", name, k.format(k.least))
		case n > mostOfAnything || k.most > 0 && n > k.most:
			return nil, fmt.Errorf("%s is too large for %s", text, name)
		}
		sizes[name] = n
	}
	return sizes, nil
}

// Describe returns the sizes of an experiment, as settings.
func (s Sizes) Describe(experiment string) (settings []string) {
	for _, k := range Knobs {
		if strings.HasPrefix(k.Name, experiment+".") {
			settings = append(settings, k.Name+"="+k.format(s[k.Name]))
		}
	}
	return settings
}

func (s Sizes) count(name string) int              { return int(s[name]) }
func (s Sizes) duration(name string) time.Duration { return time.Duration(s[name]) }
