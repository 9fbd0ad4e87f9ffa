// Package prefetch asks the processor to start loading memory into its cache.
//
// A read of a large store spends most of its time waiting for memory, one miss
// after another. Asking early lets those misses overlap. Go has no way to say
// that, hence a few lines of assembly; other processors go without.
// A hint never waits and never faults, wherever it points.
package prefetch

import "unsafe"

// Bytes hints that b will soon be read.
func Bytes(b []byte) { hint(unsafe.Pointer(unsafe.SliceData(b)), 0, len(b)) }

// At hints at size bytes from p on.
func At[T any](p *T, size int) { hint(unsafe.Pointer(p), 0, size) }

// Each hints at the start of several places in b, whose offsets are u16, little-endian.
func Each(b, offsets []byte) {
	hintEach(unsafe.Pointer(unsafe.SliceData(b)), unsafe.Pointer(unsafe.SliceData(offsets)), len(offsets)/2)
}

// Ahead hints at size bytes, a distance from p.
func Ahead(p *byte, distance, size int) { hint(unsafe.Pointer(p), distance, size) }
