// Package counting holds Count and Estimate to their promises, in stores of many
// shapes: how near they come, and how little they read.
package counting
