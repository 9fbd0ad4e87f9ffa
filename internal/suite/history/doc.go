// Package history tests versions, history, the feed and going back, through the
// public API.
package history
