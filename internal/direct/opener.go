package direct

// An Opener is drey.Open for a caller whose folder may be renamed at any moment. If the
// folder has gone, it fails with fs.ErrNotExist and makes no other.
type Opener[Options, DB any] func(dir string, opts *Options) (*DB, error)

func (Opener[Options, DB]) isOpener() {}

var opener interface{ isOpener() }

// SetOpener is called once, as package drey is initialised.
func SetOpener[Options, DB any](open Opener[Options, DB]) { opener = open }

// GetOpener returns what SetOpener was given. It panics if the types differ.
func GetOpener[Options, DB any]() Opener[Options, DB] { return opener.(Opener[Options, DB]) }
