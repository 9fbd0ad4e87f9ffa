package report

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/dreydb/drey/bench/internal/result"
)

// Headline is one line of the summary.
type Headline struct {
	Row     string // as experiment/case/row
	metric  string
	variant string // the store that stands for Drey, if that is not Drey on its defaults
	label   string // {name} stands for the size of that name
}

// Headlines are the summary's lines. They are fixed, so that no run can pick
// its own, and they include work at which Drey is known to lose.
var Headlines = []Headline{
	{Row: "point/random/settled-get", metric: "time/op", label: "Get one of {point.keys} keys, after compaction"},
	{Row: "point/random/settled-seek100", metric: "time/op", label: "Scan 100 rows, after compaction"},
	{Row: "busy/after-load/seek100", metric: "time/op", label: "Scan 100 rows, straight after a load"},
	{Row: "point/put-synced/64B", metric: "time/op", label: "Put 64 B and sync"},
	{Row: "point/random/load", metric: "time", label: "Load {point.keys} keys in random order"},
	{Row: "ycsb/core/B-16", metric: "throughput", label: "Serve 16 clients, 95% reads (YCSB B)"},
	{Row: "real/documents/settled-get", metric: "time/op", label: "Real data: get a JSON document"},
	{Row: "real/index/settled-scan", metric: "time/row", label: "Real data: scan an index, for each row"},
	{Row: "real/documents/settled-scan", metric: "size on disk", label: "Real data: JSON on disk"},
	{Row: "real/documents/settled-scan", metric: "size on disk", variant: "drey-best", label: "Real data: JSON on disk, BestCompression"},
	{Row: "memory/one-txn-100MB/write", metric: "time", label: "Write {memory.data}, 100 MB to a transaction"},
	{Row: "memory/one-txn-100MB/write", metric: result.PeakMemory, label: "Peak memory while writing {memory.data}"},
	{Row: "large/direct/set-large", metric: "time/op", label: "Overwrite a 2.9 MB value"},
	{Row: "records/items/get-unique", metric: "time/op", label: "Get a record by an index"},
	{Row: "busy/command/open-get-put-close", metric: "time/op", label: "Open, get, put and close"},
	{Row: "open/sorted/after-kill", metric: "Open + Get", label: "Open after a crash"},
}

// soundRounds is the fewest rounds whose median is not swayed by one bad round.
const soundRounds = 3

// summary is the headlines that some runs have.
type summary []finding

// finding is a headline as one table has it.
type finding struct {
	label string
	table *result.Table
	line  result.Line
	drey  result.Cell
	lead  result.Ratio // It has no rounds if there is no lead.
	// withheld is set if there is a win that no ratio should be given for.
	withheld bool
}

func summarize(tables []*result.Table) (s summary) {
	for _, h := range Headlines {
		var found []finding
		for _, t := range tables {
			if f, ok := h.find(t); ok {
				found = append(found, f)
			}
		}
		if len(found) > 0 {
			s = append(s, slices.MinFunc(found, soundestThenWorst))
		}
	}
	return s
}

// soundestThenWorst chooses among runs that have the same line. Their rivals may
// differ, and the lowest lead is the one against the best of them.
func soundestThenWorst(a, b finding) int {
	return cmp.Or(cmp.Compare(min(b.lead.Rounds, soundRounds), min(a.lead.Rounds, soundRounds)), cmp.Compare(a.lead.Value, b.lead.Value))
}

var byteUnit = regexp.MustCompile(`[A-Za-z]*B$`)

// find also reports a line in which Drey failed.
func (h Headline) find(t *result.Table) (finding, bool) {
	i := slices.IndexFunc(t.Lines, func(l result.Line) bool {
		return t.Name+"/"+l.Name() == h.Row && (l.Metric == h.metric || l.Metric == "")
	})
	if i < 0 {
		return finding{}, false
	}
	f := finding{label: h.label, table: t, line: t.Lines[i], drey: t.Lines[i].Cell(cmp.Or(h.variant, "drey"))}
	f.lead, f.withheld = shownLead(f.line, f.drey)
	for _, size := range t.Sizes {
		name, value, _ := strings.Cut(size, "=")
		f.label = strings.ReplaceAll(f.label, "{"+name+"}", byteUnit.ReplaceAllString(value, " $0"))
	}
	return f, f.drey.Measured() || f.drey.Failure != ""
}

func (f finding) hasLead() bool { return f.lead.Rounds > 0 }

// verdict words a loss as it does a win, since 0.25x looks smaller than 4x.
func (f finding) verdict() string {
	switch lead := f.lead; {
	case f.withheld:
		return noRatio
	case !f.hasLead():
		return ""
	case lead.Bound == "" && max(lead.Value, 1/lead.Value) < 1+leastChange:
		return "level"
	case lead.Value >= 1:
		return lead.Bound + digits(lead.Value) + "x better"
	default:
		return map[string]string{">": "<", "<": ">"}[lead.Bound] + digits(1/lead.Value) + "x worse"
	}
}

var productNames = map[string]string{"badger": "Badger", "lmdb": "LMDB", "pebble": "Pebble", "sqlite": "SQLite"}

// rival names the best rival without its settings.
func (f finding) rival() string {
	name := product(f.line.BestRival().Name)
	return cmp.Or(productNames[name], name)
}

func (s summary) grid() grid {
	g := grid{Header: []string{"Work", "Drey", "Best rival", "Drey is"}, Labels: 1}
	for _, f := range s {
		var rival string
		if best := f.line.BestRival(); best.Measured() {
			rival = f.rival() + ", " + cellText(f.table, f.line, best)
		}
		g.Rows = append(g.Rows, []string{f.label, cellText(f.table, f.line, f.drey), rival, f.verdict()})
	}
	return g
}

// caption says what the lines rest on.
func (s summary) caption() string {
	var machines []string
	unsound := 0
	for _, f := range s {
		m := f.table.Run.Machine
		machines = appendNew(machines, fmt.Sprintf("%s with %d cores", m.CPU, m.Cores))
		if f.hasLead() && f.lead.Rounds < soundRounds {
			unsound++
		}
	}
	caption := "Drey is on its defaults unless a line says otherwise. The rival is the best of the stores and settings that ran beside it, all equally durable. " +
		"A ratio is the median of each round's ratio. Measured on " + strings.Join(machines, ", or on ") + "."
	if unsound > 0 {
		caption += fmt.Sprintf(" Ratios that rest on fewer than %d rounds: %d.", soundRounds, unsound)
	}
	if slices.ContainsFunc(s, func(f finding) bool { return f.withheld }) {
		caption += " " + noRatioNote
	}
	return caption
}

func (s summary) markdown() string { return s.grid().markdown() + "\n" + s.caption() + "\n" }
