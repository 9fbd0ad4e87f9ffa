package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"sync/atomic"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/cmd/drey/internal/content"
	"github.com/dreydb/drey/cmd/drey/internal/escape"
	"github.com/dreydb/drey/internal/hostfs"
)

func (c *exportCommand) exportFolder(ctx context.Context, dir, folder string) error {
	if c.overwrite && c.skipExisting {
		return usagef("--overwrite and --skip-existing exclude each other")
	}
	if liesIn(folder, dir) {
		return usagef("%s is the store, or lies inside it", folder)
	}
	var plan *exportPlan
	var exported tally
	err := c.view(ctx, dir, c.bucket, func(tx drey.Tx, bucket drey.Bucket) error {
		var err error
		plan, err = c.planExport(ctx, tx, bucket, dir, folder)
		if err != nil {
			return fmt.Errorf("%w; nothing was exported", err)
		}
		if c.prefix == "" && bucket.Buckets().First() {
			c.tell("buckets inside this one are left out: 'drey buckets' lists them, and --bucket exports one")
		}
		err = c.withProgress(task{title: "exporting", total: plan.files}, func(done *atomic.Int64) error {
			exported, err = plan.carryOut(ctx, tx, folder, done)
			if err != nil {
				return err
			}
			return tx.Err()
		})
		if err != nil {
			return fmt.Errorf("%w; %s written whole before that", err, counted(exported.keys, "file"))
		}
		return nil
	})
	if err != nil {
		return err
	}
	if len(plan.replace) > 0 {
		c.tell("replaced %s", counted(int64(len(plan.replace)), "existing file"))
	} else if plan.existing > 0 {
		c.tell("kept %s", counted(plan.existing, "existing file"))
	}
	return c.printTally("exported", "file", exported)
}

func (p *exportPlan) carryOut(ctx context.Context, tx drey.Tx, folder string, done *atomic.Int64) (tally, error) {
	written := tally{skipped: int64(len(p.skip))}
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return written, err
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return written, err
	}
	defer root.Close()
	files := fileWriter{root: root, temporary: ".drey-" + rand.Text() + ".tmp"}
	defer files.leaveFolder()

	for cursor := p.bucket.Cursor(p.keys); cursor.Next(); {
		key := cursor.Key()
		if err := ctx.Err(); err != nil {
			return written, err
		}
		if p.skip[string(key)] {
			continue
		}
		value, err := content.At(tx, p.bucket, cursor)
		if err != nil {
			return written, err
		}
		if err := files.write(ctx, string(key), value, p.replace[string(key)]); err != nil {
			return written, fmt.Errorf("writing %s: %w", escape.Quote(key), withoutPath(err))
		}
		written.keys++
		written.bytes += value.Size()
		done.Add(1)
	}
	return written, nil
}

// fileWriter writes whole files below a root, which no name or link can leave.
type fileWriter struct {
	root      *os.Root
	temporary string // the name of a file until it is whole

	folder     *os.Root // of the last file, since sorted keys come in runs
	folderName string
}

// write puts a value in the place of old, which is nil for a new file.
func (w *fileWriter) write(ctx context.Context, key string, value content.Value, old fs.FileInfo) error {
	if err := w.enterFolder(path.Dir(key)); err != nil {
		return err
	}
	err := w.writeTemporary(ctx, value, old)
	if err == nil {
		err = w.publish(path.Base(key), old)
	}
	if err != nil {
		_ = w.folder.Remove(w.temporary) // it may never have been made
	}
	return err
}

func (w *fileWriter) enterFolder(name string) error {
	if w.folder != nil && name == w.folderName {
		return nil
	}
	w.leaveFolder()
	err := w.root.MkdirAll(name, 0o777)
	if err == nil {
		w.folder, err = w.root.OpenRoot(name)
		w.folderName = name
	}
	return err
}

func (w *fileWriter) leaveFolder() {
	if w.folder != nil {
		w.folder.Close()
		w.folder = nil
	}
}

func (w *fileWriter) writeTemporary(ctx context.Context, value content.Value, old fs.FileInfo) error {
	permissions := fs.FileMode(0o666)
	if old != nil {
		permissions = old.Mode().Perm()
	}
	file, err := w.folder.OpenFile(w.temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, permissions)
	if err != nil {
		return err
	}
	defer file.Close()
	if old != nil {
		hostfs.SetAccess(file, old, permissions)
	}
	err = value.Each(func(chunk []byte) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		_, err := file.Write(chunk)
		return err
	})
	if err != nil {
		return err
	}
	return file.Close()
}

// publish replaces only the file that the plan saw. That catches two keys which
// the file system takes for one name, such as README and readme.
func (w *fileWriter) publish(name string, old fs.FileInfo) error {
	present, err := w.folder.Lstat(name)
	if err == nil && !os.SameFile(present, old) {
		return errors.New("a file has appeared there: this file system takes another key for the same name, or another program wrote it")
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return w.folder.Rename(w.temporary, name)
}
