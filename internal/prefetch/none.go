//go:build !(amd64 || arm64) || purego

package prefetch

import "unsafe"

func hint(unsafe.Pointer, int, int) {}

func hintEach(_, _ unsafe.Pointer, _ int) {}
