//go:build !windows

package vfs

import "time"

var clockStart = time.Now()

// Uptime reads a steady clock that is fine enough to time microseconds. Only
// the difference between two readings means anything.
func Uptime() time.Duration { return time.Since(clockStart) }
