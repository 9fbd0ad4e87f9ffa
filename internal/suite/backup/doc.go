// Package backup holds the store to making true copies. A backup, a checkpoint
// or a stream is one whole snapshot, and a salvage accounts for everything that
// it could not save.
package backup
