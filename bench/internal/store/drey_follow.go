package store

import "github.com/dreydb/drey"

// FollowDrey opens a Drey store that has the default settings, for reading beside its writer.
func FollowDrey(dir string) (Store, error) {
	return openDrey(Config{Dir: dir}, drey.Options{Follow: true})
}
