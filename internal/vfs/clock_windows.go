package vfs

import (
	"math/bits"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

var (
	kernel32                  = windows.NewLazySystemDLL("kernel32.dll")
	queryPerformanceCounter   = kernel32.NewProc("QueryPerformanceCounter")
	queryPerformanceFrequency = kernel32.NewProc("QueryPerformanceFrequency")
)

var ticksPerSecond = sync.OnceValue(func() (ticks uint64) {
	_, _, _ = queryPerformanceFrequency.Call(uintptr(unsafe.Pointer(&ticks))) // cannot fail
	return ticks
})

// Uptime reads a steady clock that is fine enough to time microseconds, which
// package time's is not here. Only the difference between two readings means
// anything.
func Uptime() time.Duration {
	var ticks uint64
	_, _, _ = queryPerformanceCounter.Call(uintptr(unsafe.Pointer(&ticks))) // cannot fail
	high, low := bits.Mul64(ticks, uint64(time.Second))
	nanoseconds, _ := bits.Div64(high, low, ticksPerSecond())
	return time.Duration(nanoseconds)
}
