// Package compression tests what sharing prefixes and packing rows promise to a user:
// what they cost in space, memory and work, how Compact converts a store, and that
// encryption hides them.
package compression
