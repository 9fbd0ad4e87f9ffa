package drey

import (
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/testhook"
)

func init() {
	testhook.Set(testhook.Hooks[Options, DB]{
		OpenTuned: openTuned,
		Configure: configure,
		Step:      func(db *DB) (bool, error) { return db.engine.Step() },
	})
}

// openTuned is Open with a say in what users have none in.
func openTuned(dir string, opts *Options, tune func(*engine.Config)) (*DB, error) {
	path, config, err := configure(dir, opts)
	if err != nil {
		return nil, err
	}
	tune(&config)
	return open(path, config)
}
