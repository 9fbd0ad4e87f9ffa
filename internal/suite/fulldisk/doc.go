// Package fulldisk holds the store to its promises on a full disk: it refuses
// writes and loses nothing, it still opens and reads, and deleting gets it out.
// The disk is simulated, and is also a real tmpfs if the user may mount one.
package fulldisk
