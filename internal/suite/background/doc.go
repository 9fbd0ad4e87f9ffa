// Package background holds the store to its upkeep: space comes back unasked,
// work and memory stay bounded, and a failure in the background is reported and
// stops no other merging.
package background
