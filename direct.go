package drey

import (
	"io/fs"

	"github.com/dreydb/drey/internal/direct"
	"github.com/dreydb/drey/internal/vfs"
)

func init() {
	direct.Set(func(b Bucket) direct.Bucket { return direct.NewBucket(b.tx.txn, b.tx.generation, b.number) })
	direct.SetOpener(openInFolder)
}

// openInFolder is Open, but fails if there is no folder.
func openInFolder(dir string, opts *Options) (*DB, error) {
	path, config, err := configure(dir, opts)
	if err != nil {
		return nil, err
	}
	config.FS = noNewFolders{config.FS}
	return open(path, config)
}

type noNewFolders struct{ vfs.FS }

func (noNewFolders) MakeDir(dir string) error {
	return &fs.PathError{Op: "open", Path: dir, Err: fs.ErrNotExist}
}
