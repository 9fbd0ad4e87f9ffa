package bolt

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/dreydb/drey"
)

// WriteTo writes the database to w, as the transaction found it. Saved as a
// file, that copy can be given to [Open], or to drey restore. An error of w
// comes back as it is.
func (tx *Tx) WriteTo(w io.Writer) (int64, error) {
	out := &watchedWriter{to: w}
	n, err := tx.writeSnapshot(out)
	return n, cmp.Or(out.err, err)
}

// watchedWriter keeps the error that Drey will wrap.
type watchedWriter struct {
	to  io.Writer
	err error
}

func (w *watchedWriter) Write(data []byte) (int, error) {
	n, err := w.to.Write(data)
	w.err = cmp.Or(w.err, err)
	return n, err
}

func (tx *Tx) writeSnapshot(w io.Writer) (n int64, err error) {
	if tx.db == nil {
		return 0, ErrTxClosed
	}
	if tx.writes == nil {
		tx.reading.Lock()
		defer tx.reading.Unlock()
		return tx.inner.WriteTo(w)
	}
	// No other writer can run, so after this a reader sees what tx began with.
	if err := tx.db.store.Sync(); err != nil {
		return 0, err
	}
	err = tx.db.store.View(func(before drey.Tx) error {
		n, err = before.WriteTo(w)
		return err
	})
	return n, err
}

// Copy is [Tx.WriteTo] without the count.
func (tx *Tx) Copy(w io.Writer) error {
	_, err := tx.WriteTo(w)
	return err
}

// Size returns exactly how many bytes [Tx.WriteTo] writes, as a Content-Length
// needs. It reads the whole database to find out.
func (tx *Tx) Size() int64 {
	n, err := tx.WriteTo(io.Discard)
	if err != nil && tx.writes != nil && tx.writes.failure == nil {
		tx.writes.failure = err // it was met by another transaction, so has not stuck
	}
	return n
}

// CopyFile is [Tx.WriteTo] into the file at path, which it syncs. If path is a
// closed database, as an earlier copy is once opened, its data is replaced.
func (tx *Tx) CopyFile(path string, mode os.FileMode) error {
	if tx.db == nil {
		return ErrTxClosed
	}
	if isFolder(path) {
		return tx.copyOver(path)
	}
	openFile := tx.db.options.OpenFile
	if openFile == nil {
		openFile = os.OpenFile
	}
	file, err := openFile(path, os.O_RDWR|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	err = tx.Copy(file)
	if info, statErr := file.Stat(); err == nil && statErr == nil && info.Mode().IsRegular() {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

func (tx *Tx) copyOver(path string) error {
	folder, err := absolute(path) // The check and the copy must mean one folder.
	if err != nil {
		return err
	}
	existing, err := drey.Open(folder, &drey.Options{ReadOnly: true})
	if err == nil {
		err = existing.Close()
	}
	if err != nil {
		return fmt.Errorf("bolt: %s is a folder, and no database that a copy may replace: %w", path, err)
	}
	reader, writer := io.Pipe()
	restored := make(chan error, 1)
	go func() {
		err := restore(folder, reader)
		reader.CloseWithError(err)
		restored <- err
	}()
	writer.CloseWithError(tx.Copy(writer))
	return <-restored
}
