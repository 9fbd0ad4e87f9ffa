package experiment

import (
	"time"

	"github.com/dreydb/drey/bench/internal/measure"
	"github.com/dreydb/drey/bench/internal/result"
)

// row records the figures of one row, if it is wanted.
type row struct {
	env     *Env
	name    string
	detail  bool
	atLeast bool
}

func (e *Env) row(name string) row { return row{env: e, name: name} }

// details returns a row whose figures stay out of the short tables.
func (r row) details() row {
	r.detail = true
	return r
}

// bounds returns a row whose figures are lower bounds, if the work was cut short.
func (r row) bounds(cutShort bool) row {
	r.atLeast = cutShort
	return r
}

func (r row) record(f result.Figure) {
	if r.env.wants(r.name) {
		f.Row, f.Detail, f.AtLeast = r.name, r.detail, r.atLeast
		r.env.Sink.Figure(f)
	}
}

func (r row) figure(metric string, unit result.Unit, value float64) {
	r.record(result.Figure{Metric: metric, Unit: unit, Value: value})
}

func (r row) time(metric string, d time.Duration) { r.figure(metric, result.Nanoseconds, float64(d)) }
func (r row) bytes(metric string, n int64)        { r.figure(metric, result.Bytes, float64(n)) }

func (r row) ratio(metric string, part, whole int64) {
	r.figure(metric, result.Times, float64(part)/float64(max(whole, 1)))
}

// size records the disk that a closed store takes for that much data.
func (r row) size(disk, data int64) {
	r.ratio("disk ÷ data", disk, data)
	r.details().bytes("size on disk", disk)
}

// cost records what one of count things took.
func (r row) cost(thing string, c measure.Cost, count int, showAllocs bool) {
	r.figure("time/"+thing, result.Nanoseconds, float64(c.Elapsed)/float64(count))
	r.details().figure("B/"+thing, result.Bytes, float64(c.Bytes)/float64(count))
	r.detail = !showAllocs
	r.figure("allocs/"+thing, result.Count, float64(c.Allocs)/float64(count))
}

// percentiles records all three, and puts the one named shown in the short tables.
func (r row) percentiles(l measure.Latencies, shown string) {
	for _, p := range []struct {
		metric  string
		percent float64
	}{{result.P50, 50}, {result.P99, 99}, {result.P999, 99.9}} {
		r.detail = p.metric != shown
		r.time(p.metric, l.Percentile(p.percent))
	}
}

func (r row) series(metric string, unit result.Unit, along string, c *measure.Curve) {
	if r.env.wants(r.name) && len(c.Points()) > 1 {
		r.env.Sink.Series(result.Series{Row: r.name, Metric: metric, Unit: unit, Along: along, Points: c.Points()})
	}
}

// memory records the peaks of a watched run.
func (r row) memory(u *measure.Usage) {
	if len(u.Anonymous.Points()) > 0 {
		r.figure(result.PeakMemory, result.Bytes, u.Anonymous.Max())
		r.details().bounds(false).bytes("harness memory", u.Harness)
		r.details().figure(result.PeakResident, result.Bytes, u.Resident.Max())
	}
	r.details().figure(result.PeakHeap, result.Bytes, u.Alloc.Max())
}

// footprint records what writing that many bytes took of memory and disk.
func (r row) footprint(u *measure.Usage, bytes int64) {
	r.memory(u)
	if u.Written > 0 {
		r.ratio("written ÷ data", u.Written, bytes)
		r.details().bytes("written", u.Written)
	}
	r.details().figure("final size", result.Bytes, u.Disk.Last())
	r.series("memory", result.Bytes, "seconds", &u.Anonymous)
	r.series("disk", result.Bytes, "seconds", &u.Disk)
}
