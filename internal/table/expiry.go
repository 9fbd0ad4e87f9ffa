package table

import (
	"maps"
	"math/bits"
	"slices"

	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/wire"
)

// Expiries says when a table's rows lapse, in a few steps in order of time. It
// is empty only if no row expires. It never overstates, so a merge that it
// causes frees at least what it promised.
type Expiries []ExpiryStep

// ExpiryStep says that by a time, so many more bytes have lapsed, large values
// included.
type ExpiryStep struct{ At, Bytes int64 }

// Lapsed returns the bytes that have expired at time now, and the time when
// that will next grow, or row.Never.
func (steps Expiries) Lapsed(now int64) (bytes, next int64) {
	for _, step := range steps {
		if step.At > now {
			return bytes, step.At
		}
		bytes += step.Bytes
	}
	return bytes, row.Never
}

// Pending returns the bytes that have yet to expire at time now.
func (steps Expiries) Pending(now int64) (bytes int64) {
	for _, step := range steps {
		if step.At > now {
			bytes += step.Bytes
		}
	}
	return bytes
}

func (steps Expiries) encode(e *wire.Encoder) {
	e.Uint(uint64(len(steps)))
	for _, step := range steps {
		e.Int(step.At)
		e.Int(step.Bytes)
	}
}

func decodeExpiries(d *wire.Decoder) (steps Expiries) {
	for range d.Count(2) {
		steps = append(steps, ExpiryStep{At: d.Int(), Bytes: d.Size()})
	}
	return steps
}

// expiryHistogram groups rows whose remaining lifetimes are within about 3% of
// each other.
type expiryHistogram map[uint64]ExpiryStep

func (h *expiryHistogram) add(expiry, now, bytes int64) {
	const significantBits = 6
	if *h == nil {
		*h = expiryHistogram{}
	}
	lifetime := uint64(max(expiry, now) - now)
	shift := max(bits.Len64(lifetime)-significantBits, 0)
	group := lifetime >> shift << shift
	step, ok := (*h)[group]
	if !ok || expiry > step.At {
		step.At = expiry
	}
	step.Bytes += bytes
	(*h)[group] = step
}

// steps joins the groups into at most maxSteps steps and a remainder.
func (h expiryHistogram) steps() (steps Expiries) {
	const maxSteps = 16
	var total, pending int64
	for _, group := range h {
		total += group.Bytes
	}
	for i, key := range slices.Sorted(maps.Keys(h)) {
		pending += h[key].Bytes
		if pending*maxSteps >= total || i == len(h)-1 {
			steps = append(steps, ExpiryStep{At: h[key].At, Bytes: pending})
			pending = 0
		}
	}
	return steps
}
