package bolt

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/hostfs"
)

// restoreToScratch opens a copy for reading, in a temporary folder that the
// caller must remove. The copy stays as it is.
func restoreToScratch(file *foundFile, logger *slog.Logger) (*drey.DB, *hostfs.Folder, error) {
	home, err := absolute(os.TempDir())
	if err != nil {
		return nil, nil, err
	}
	path, err := os.MkdirTemp(home, "drey-bolt-")
	if err != nil {
		return nil, nil, err
	}
	scratch, err := hostfs.OpenFolder(path)
	if err != nil {
		return nil, nil, errors.Join(err, os.Remove(path))
	}
	var store *drey.DB
	err = fill(path, file)
	if err == nil {
		store, err = drey.Open(path, &drey.Options{ReadOnly: true, Logger: logger})
	}
	if err != nil {
		_ = scratch.CloseAndRemoveAll() // The first error matters more.
		return nil, nil, err
	}
	return store, scratch, nil
}

// fill makes a closed store in folder, with the data of a copy or of an empty file.
func fill(folder string, file *foundFile) error {
	if file.isEmpty() {
		store, err := openStore(folder, nil)
		if err != nil {
			return err
		}
		return store.Close()
	}
	if err := restore(folder, file); err != nil {
		return fmt.Errorf("bolt: restoring the copy in %s: %w", file.Name(), err)
	}
	return nil
}

// restore makes the store in folder hold the stream and nothing else.
func restore(folder string, stream io.Reader) error {
	store, err := openStore(folder, nil)
	if err != nil {
		return err
	}
	return errors.Join(store.Update(func(tx drey.Tx) error { return tx.Restore(stream) }), store.Close())
}
