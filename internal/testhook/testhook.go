// Package testhook lets tests in other packages reach inside package drey,
// which exports nothing for them. Tests use it through internal/storetest.
package testhook

import "github.com/dreydb/drey/internal/engine"

// Hooks is what package drey lends to tests. Options and DB are that package's
// types, which this one cannot name because drey imports it.
type Hooks[Options, DB any] struct {
	// OpenTuned is Open with a say in the engine's configuration.
	OpenTuned func(dir string, opts *Options, tune func(*engine.Config)) (*DB, error)
	// Configure returns the engine's configuration for some options.
	Configure func(dir string, opts *Options) (path string, config engine.Config, err error)
	// Step does one piece of background work.
	Step func(*DB) (worked bool, err error)
}

func (Hooks[Options, DB]) isHooks() {}

var lent interface{ isHooks() }

// Set is called once, as package drey is initialised.
func Set[Options, DB any](hooks Hooks[Options, DB]) { lent = hooks }

// Get returns what Set was given. It panics if the types differ.
func Get[Options, DB any]() Hooks[Options, DB] { return lent.(Hooks[Options, DB]) }
