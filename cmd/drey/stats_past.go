package main

import (
	"fmt"
	"io"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/cmd/drey/internal/jsonl"
)

// past is what 'drey stats' says of a store's commits.
type past struct {
	version uint64
	stats   drey.Stats
	spans   []drey.RestoreSpan // nil unless the store is a backup
}

// addTo adds only whole numbers, as all the line's fields have always been.
func (p past) addTo(line *jsonl.Line) {
	line.Unsigned("version", p.version)
	if p.stats.History > 0 {
		line.Number("history_ms", p.stats.History.Milliseconds()).Number("history_bytes", p.stats.HistoryBytes)
		addPoint(line, "history_after", drey.Point{Version: p.stats.HistoryAfter, Time: p.stats.HistorySince})
	}
	if last := len(p.spans) - 1; last >= 0 {
		addPoint(line, "restores_from", p.spans[0].First)
		addPoint(line, "restores_to", p.spans[last].Last)
		line.Number("holes", int64(last))
	}
}

func addPoint(line *jsonl.Line, name string, p drey.Point) {
	line.Unsigned(name+"_version", p.Version)
	if !p.Time.IsZero() {
		line.Number(name+"_unix_ms", p.Time.UnixMilli())
	}
}

func (p past) printTo(table io.Writer) {
	fmt.Fprintf(table, "version\t%d\n", p.version)
	if p.stats.History > 0 {
		fmt.Fprintf(table, "history\t%v\nhistory bytes\t%s\n", p.stats.History, formatSize(p.stats.HistoryBytes))
		fmt.Fprintf(table, "history after\t%s\n", describePoint(drey.Point{Version: p.stats.HistoryAfter, Time: p.stats.HistorySince}))
	}
	for _, span := range p.spans {
		fmt.Fprintf(table, "restores\tfrom %s to %s\n", describePoint(span.First), describePoint(span.Last))
	}
}

// describePoint spells a point so that --version and --at take its parts.
func describePoint(p drey.Point) string {
	if p.Time.IsZero() {
		return fmt.Sprintf("version %d", p.Version)
	}
	return fmt.Sprintf("version %d (%s)", p.Version, p.Time.UTC().Format(time.RFC3339Nano))
}
