//go:build race

package lend

// CheckedByDefault is set under the race detector, which is how people look for slips.
const CheckedByDefault = true
