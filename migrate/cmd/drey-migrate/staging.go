package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/dreydb/drey/internal/hostfs"
	"github.com/dreydb/drey/internal/manifest"
)

const (
	stagingPrefix = ".drey-migrate-" // begins the name of a staging folder
	stagedStore   = "store"          // names the store inside it
)

// staging is the folder in which a store is built. It holds the folder above it
// open, so that it moves and removes only its own files, wherever they are by then.
type staging struct {
	target target
	home   *hostfs.Folder
	name   string
}

// stage makes a staging folder on the target's file system. The caller must remove it.
func (t target) stage() (*staging, error) {
	home, err := hostfs.OpenFolder(t.home)
	if err != nil {
		return nil, fmt.Errorf("cannot write to %s: %w", t.home, err)
	}
	s := &staging{target: t, home: home, name: stagingPrefix + rand.Text()}
	if err := home.Mkdir(s.name, 0o700); err != nil {
		home.Close()
		return nil, fmt.Errorf("cannot write to %s: %w", t.home, err)
	}
	return s, nil
}

func (s *staging) path() string { return filepath.Join(s.target.home, s.name) }

// remove also looks at the staging folder's path, where the worker makes it again
// if it has moved. The name is random, so nothing else can be there.
func (s *staging) remove() error {
	return errors.Join(s.home.RemoveAll(s.name), s.home.Close(), os.RemoveAll(s.path()))
}

// publish durably moves the closed store into place, or leaves the target as it was.
func (s *staging) publish() error {
	if !s.home.IsAtPath() {
		return fmt.Errorf("%s was moved or removed during the copy", s.target.home)
	}
	if err := s.target.checkVacant(s.name); err != nil {
		return err
	}
	if s.target.path == s.target.home {
		return s.publishFiles()
	}
	return s.publishFolder()
}

// publishFolder makes the store's own folder the target.
func (s *staging) publishFolder() error {
	name := filepath.Base(s.target.path)
	if err := s.home.Rename(filepath.Join(s.name, stagedStore), name); err != nil {
		return err
	}
	if err := hostfs.SyncFolder(s.target.home); err != nil {
		return errors.Join(err, s.home.RemoveAll(name))
	}
	return nil
}

// publishFiles moves the store's files into a target that exists, and gives them
// to its owner. The manifest goes last, so that the target opens only when whole.
func (s *staging) publishFiles() error {
	names, err := s.prepareFiles()
	if err != nil {
		return err
	}
	for moved, name := range names {
		if name == manifest.Name {
			err = hostfs.SyncFolder(s.target.home)
		}
		if err == nil {
			err = s.home.Rename(filepath.Join(s.name, stagedStore, name), name)
		}
		if err != nil {
			return errors.Join(err, s.unpublish(names[:moved]))
		}
	}
	if err := hostfs.SyncFolder(s.target.home); err != nil {
		return errors.Join(err, s.unpublish(names))
	}
	return nil
}

// prepareFiles gives the store's files to the target's owner, and lists them.
func (s *staging) prepareFiles() ([]string, error) {
	store, err := s.home.OpenFolder(filepath.Join(s.name, stagedStore))
	if err != nil {
		return nil, err
	}
	defer store.Close()
	if err := store.GiveStoreTo(s.home.Info()); err != nil {
		return nil, err
	}
	return store.StoreFiles()
}

func (s *staging) unpublish(names []string) (err error) {
	for _, name := range slices.Backward(names) {
		err = errors.Join(err, s.home.Remove(name))
	}
	return err
}
