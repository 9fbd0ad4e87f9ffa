// Package concurrent holds the store to its promises while many goroutines use
// it: commits are atomic and visible once they return, and Close keeps just the
// acknowledged ones.
package concurrent
