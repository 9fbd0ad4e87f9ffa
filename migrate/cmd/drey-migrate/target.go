package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/dreydb/drey/internal/cli"
	"github.com/dreydb/drey/internal/files"
)

// target is where the store is to appear.
type target struct {
	path string // absolute, and free of links
	// home holds the staging folder: the parent, or the target itself if that
	// exists, since it may be a mount point or have an owner of its own.
	home string
}

// findTarget refuses a path that is taken, or lies in one of the source's folders.
func findTarget(path string, sources ...string) (target, error) {
	resolved, err := resolve(path)
	t := target{path: resolved, home: resolved}
	if errors.Is(err, fs.ErrNotExist) {
		parent, name := filepath.Split(strings.TrimRight(filepath.ToSlash(path), "/"))
		t.home, err = resolve(parent + ".")
		if err != nil {
			return t, failf(cli.ExitUsage, "cannot make %s: %v; make the folder above it first", path, err)
		}
		t.path = filepath.Join(t.home, name)
	}
	if err != nil {
		return t, failf(cli.ExitUsage, "cannot make %s: %v", path, err)
	}
	for _, source := range sources {
		if t.liesIn(source) {
			return t, failf(cli.ExitUsage, "%s is the source or lies in it; give STORE a path outside it, and rename it afterwards if you wish", path)
		}
	}
	return t, t.checkVacant("")
}

// resolve returns an absolute path without links. Unlike filepath.Abs, it takes
// ".." after a link as the system does.
func resolve(path string) (string, error) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil || filepath.IsAbs(path) {
		return path, err
	}
	working, err := os.Getwd()
	if err == nil {
		working, err = filepath.EvalSymlinks(working)
	}
	return filepath.Join(working, path), err
}

func (t target) liesIn(source string) bool {
	sourceInfo, err := os.Stat(source)
	for at := t.home; err == nil; at = filepath.Dir(at) {
		if info, err := os.Stat(at); err == nil && os.SameFile(info, sourceInfo) {
			return true
		}
		if at == filepath.Dir(at) {
			break
		}
	}
	return false
}

// checkVacant allows nothing at all, or a folder with only litter and ours in it.
func (t target) checkVacant(ours string) error {
	info, err := os.Lstat(t.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if !info.IsDir() || t.home != t.path {
		return failf(cli.ExitUsage, "%s exists already; give STORE a new path or an empty folder", t.path)
	}
	entries, err := os.ReadDir(t.path)
	for _, entry := range entries {
		if entry.Name() != ours && !files.IsLitter(entry.Name()) {
			return failf(cli.ExitUsage, "%s holds %s already; give STORE a new path or an empty folder", t.path, entry.Name())
		}
	}
	return err
}

// leftovers returns the staging folders of other runs, such as one that a power cut ended.
func (t target) leftovers() (folders []string) {
	entries, _ := os.ReadDir(t.home) // only a courtesy
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), stagingPrefix) {
			folders = append(folders, filepath.Join(t.home, entry.Name()))
		}
	}
	return folders
}
