//go:build !linux || !(amd64 || arm64) || purego

package vfs

// explainFaults does nothing here, so such a fault has only the runtime's message.
func explainFaults([]byte, string) {}
