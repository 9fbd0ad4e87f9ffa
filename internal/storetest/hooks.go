package storetest

import (
	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/testhook"
)

var hooks = testhook.Get[drey.Options, drey.DB]()

// OpenTuned is drey.Open with a say in what users have none in.
func OpenTuned(dir string, opts *drey.Options, tune Tuning) (*drey.DB, error) {
	return hooks.OpenTuned(dir, opts, tune)
}

// Step does one piece of background work, for a store with Config.Manual.
func Step(db *drey.DB) (worked bool, err error) { return hooks.Step(db) }

// Step does one piece of the store's background work.
func (s *Store) Step() (worked bool, err error) { return Step(s.DB) }
