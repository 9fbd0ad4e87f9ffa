package storetest

import (
	"context"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/backup"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/testhook"
)

var hooks = testhook.Get[drey.Options, drey.DB]()

// OpenTuned is drey.Open with a say in what users have none in.
func OpenTuned(dir string, opts *drey.Options, tune Tuning) (*drey.DB, error) {
	return hooks.OpenTuned(dir, opts, tune)
}

// RestoreBackup is drey.RestoreBackup on the store's disk, with its Options and Tunings.
func (s *Store) RestoreBackup(from, to string, at drey.Point) error {
	to, config, err := hooks.Configure(to, &s.Options)
	if err != nil {
		return err
	}
	s.tune(&config)
	return engine.RestoreBackup(context.Background(), from, to, backup.Point(at), config)
}

// Step does one piece of background work, for a store with Config.Manual.
func Step(db *drey.DB) (worked bool, err error) { return hooks.Step(db) }

// Step does one piece of the store's background work.
func (s *Store) Step() (worked bool, err error) { return Step(s.DB) }
