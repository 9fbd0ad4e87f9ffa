package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync/atomic"
	"unicode/utf8"

	"github.com/dreydb/drey/cmd/drey/internal/escape"
	"github.com/dreydb/drey/internal/vfs"
)

// listing is what an import will store. It walks by hand, since io/fs refuses
// names that are not UTF-8 and filepath.WalkDir follows no links.
type listing struct {
	folderFlags
	folder string
	store  fs.FileInfo // nil if there is none yet

	keys                       []string
	bytes, skipped, unreadable int64
	notices                    []string
}

// listFolder finds the files to import, in key order, and tells the user about
// everything else.
func (c *importCommand) listFolder(ctx context.Context, folder, storeDir string) (*listing, error) {
	info, err := os.Stat(folder)
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot read the folder %s: %w", folder, withoutPath(err))
	case liesIn(folder, storeDir):
		return nil, usagef("%s is the store, or lies inside it", folder)
	}
	l := &listing{folderFlags: c.folderFlags}
	l.folder, err = filepath.EvalSymlinks(folder)
	if err != nil {
		return nil, err
	}
	if link, err := os.Lstat(filepath.Clean(folder)); err == nil && link.Mode()&fs.ModeSymlink != 0 {
		c.tell("%s is a symbolic link: importing %s", folder, l.folder)
	}
	l.store, err = os.Stat(storeDir)
	if err != nil && liesIn(storeDir, folder) {
		c.tell("the store %s lies inside %s, and is left out", storeDir, folder)
	}

	err = c.withProgress(task{title: "listing files"}, func(*atomic.Int64) error {
		return l.addFolder(ctx, "", []fs.FileInfo{info})
	})
	if err != nil {
		return nil, err
	}
	for _, notice := range l.notices {
		c.tell("%s", notice)
	}
	if l.unreadable > 0 {
		return nil, fmt.Errorf("%s cannot be imported (--skip-unreadable takes the rest)", counted(l.unreadable, "path"))
	}
	slices.Sort(l.keys)
	return l, nil
}

func (l *listing) path(key string) string { return filepath.Join(l.folder, filepath.FromSlash(key)) }

// addFolder adds all that lies below key. The trail is the folders from the top
// down to this one.
func (l *listing) addFolder(ctx context.Context, key string, trail []fs.FileInfo) error {
	entries, err := os.ReadDir(l.path(key))
	switch {
	case err != nil && key == "":
		return fmt.Errorf("cannot read the folder %s: %w", l.folder, withoutPath(err))
	case err != nil:
		return l.refuse(key, err)
	case len(entries) == 0 && key != "":
		l.skip(key, "an empty folder, which no key can stand for")
	}
	for _, entry := range entries {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := l.add(ctx, path.Join(key, entry.Name()), trail); err != nil {
			return err
		}
	}
	return nil
}

func (l *listing) add(ctx context.Context, key string, trail []fs.FileInfo) error {
	info, err := os.Lstat(l.path(key))
	followed := err == nil && l.followSymlinks && info.Mode()&fs.ModeSymlink != 0
	if followed {
		info, err = os.Stat(l.path(key))
	}
	switch {
	case followed && errors.Is(err, fs.ErrNotExist):
		return l.refuse(key, errors.New("a symbolic link to nothing"))
	case err != nil:
		return l.refuse(key, err)
	case info.Mode()&fs.ModeSymlink != 0:
		l.skip(key, "a symbolic link (--follow-symlinks imports its target)")
	case info.Mode().IsRegular():
		return l.addFile(key, info.Size())
	case !info.IsDir():
		l.skip(key, describeType(info.Mode()))
	case os.SameFile(info, l.store):
		l.skip(key, "the store itself")
	case slices.ContainsFunc(trail, func(above fs.FileInfo) bool { return os.SameFile(above, info) }):
		l.skip(key, "a link to a folder that holds it")
	default:
		return l.addFolder(ctx, key, append(trail, info))
	}
	return nil
}

func (l *listing) addFile(key string, size int64) error {
	file, err := openRegular(l.path(key))
	if err != nil {
		return l.refuse(key, err)
	}
	file.Close()
	if !utf8.ValidString(key) {
		l.notices = append(l.notices, escape.Quote(key)+" is not UTF-8: its key has the same bytes, and --hex reaches it")
	}
	l.keys = append(l.keys, key)
	l.bytes += size
	return nil
}

// skip leaves out what has no content to store.
func (l *listing) skip(key, reason string) {
	l.skipped++
	l.notices = append(l.notices, fmt.Sprintf("skipped %s: %s", escape.Quote(key), reason))
}

// refuse notes content that cannot be stored, which only the user may waive. It returns
// an error that is not the content's fault.
func (l *listing) refuse(key string, err error) error {
	if vfs.IsShortage(err) { // That says nothing of the file, so --skip-unreadable does not cover it.
		return unreadableFile(l.path(key), err)
	}
	if l.skipUnreadable {
		l.skip(key, withoutPath(err).Error())
		return nil
	}
	l.unreadable++
	l.notices = append(l.notices, fmt.Sprintf("cannot import %s: %v", escape.Quote(key), withoutPath(err)))
	return nil
}
