//go:build (amd64 || arm64) && !purego

package prefetch

import "unsafe"

//go:noescape
func hint(base unsafe.Pointer, offset, size int)

//go:noescape
func hintEach(base, offsets unsafe.Pointer, count int)
