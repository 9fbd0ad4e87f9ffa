// Package follow tests Options.Follow: on simulated disks, where the writer can be held
// or killed at any step, and with real processes on both sides.
package follow
