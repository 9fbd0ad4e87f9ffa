package manifest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"

	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/vfs"
)

// ErrInDoubt marks a Save after which either manifest may be the one that lasts.
var ErrInDoubt = errors.New("drey: the new manifest may or may not last")

// File is the manifest of one folder. It remembers which manifest it last read
// or wrote, so that it never overwrites one that somebody has put in its place.
// It is not safe for concurrent use.
type File struct {
	Dir *files.Dir
	Key []byte // the user's
	// Bytes is the size of the manifest that was last read or written.
	Bytes int64

	// identity is that manifest's, or zero. After a failed rename the one before
	// may still be in its place.
	identity, before seal.ID
}

// Load reads the manifest. A folder without one gives fs.ErrNotExist.
func (f *File) Load() (*State, error) { return f.load(Name) }

func (f *File) load(name string) (*State, error) {
	data, err := f.read(name, math.MaxInt32)
	if err != nil {
		return nil, err
	}
	state, err := decode(f.Dir.Join(name), data, f.Key)
	if err == nil {
		f.Bytes, f.identity = int64(len(data)), identityOf(data)
	}
	return state, err
}

// read returns a manifest's first bytes, up to limit. It does not keep a writer from replacing it.
func (f *File) read(name string, limit int64) ([]byte, error) {
	file, err := f.Dir.Folder.OpenReplaceable(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	size, err := file.Size()
	if err != nil {
		return nil, err
	}
	if size > math.MaxInt32 {
		return nil, seal.Corruptf(f.Dir.Join(name), "at %d bytes it is too large to be a manifest", size)
	}
	data := make([]byte, min(size, limit))
	n, err := file.ReadAt(data, 0)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return data[:n], err
}

// CheckIdentity verifies that no other manifest has taken the place of this
// one. It gives fs.ErrNotExist if there is none, or only a damaged one, which
// Save may replace at no loss to anybody.
func (f *File) CheckIdentity() error {
	header, err := f.read(Name, int64(headerBytes))
	switch {
	case err != nil:
		return err
	case !headerIntact(header):
		return fmt.Errorf("%s has no intact header: %w", f.Dir.Join(Name), fs.ErrNotExist)
	case identityOf(header) != f.identity && identityOf(header) != f.before:
		return seal.Corruptf(f.Dir.Join(Name), "it was replaced while the store was open")
	}
	return nil
}

// Save replaces the manifest. It first makes the files that state names durable
// in the folder. After any error but ErrInDoubt, the old manifest stands.
func (f *File) Save(state *State) error { return f.save(state, true) }

// SaveSameFiles is Save for a state that names only files which the old manifest
// does. Those are durable already, so it takes one sync fewer.
func (f *File) SaveSameFiles(state *State) error { return f.save(state, false) }

func (f *File) save(state *State, newFiles bool) error {
	if err := f.CheckIdentity(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	data := encode(f.Key, state)
	if newFiles {
		if err := f.Dir.Sync(); err != nil {
			return err
		}
	}
	if err := f.writeNext(data); err != nil {
		_ = f.Dir.Remove(NextName) // or else the next Save removes it
		return err
	}
	err := f.Dir.Folder.Rename(NextName, Name)
	if vfs.IsTransient(err) {
		_ = f.Dir.Remove(NextName) // the rename was refused, and changed nothing
		return err
	}
	if err != nil {
		f.before = f.identity
	}
	f.Bytes, f.identity = int64(len(data)), identityOf(data)
	err = f.Dir.SyncFailed(err)
	if err == nil {
		err = f.Dir.Sync()
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrInDoubt, err)
	}
	return nil
}

func (f *File) writeNext(data []byte) error {
	if err := f.Dir.Remove(NextName); err != nil {
		return err
	}
	file, err := f.Dir.Folder.Create(NextName, Name)
	if err != nil {
		return err
	}
	defer file.Close()
	n, err := file.WriteAt(data, 0)
	f.Dir.BytesWritten.Add(int64(n))
	if err != nil {
		return err
	}
	return f.Dir.SyncFailed(file.Sync())
}
