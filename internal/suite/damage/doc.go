// Package damage holds the store to reporting spoiled, missing and truncated
// files as errors. It must never return a wrong value, crash, or merge damage
// into files that look sound.
package damage
