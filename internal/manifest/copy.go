package manifest

import (
	"math"
	"strconv"
	"strings"

	"github.com/dreydb/drey/internal/files"
)

// CopyName returns the name under which a replaced manifest is kept for followers.
func CopyName(generation uint64) string {
	return files.Ref{Number: generation}.Name(files.ManifestCopy)
}

// CopyGeneration is the reverse of CopyName.
func CopyGeneration(name string) (generation uint64, isCopy bool) {
	number, _, _ := strings.Cut(name, "-")
	generation, err := strconv.ParseUint(number, 10, 64)
	return generation, err == nil && name == CopyName(generation)
}

// SaveCopy copies the manifest, which has that generation. The copy is not synced, since
// no follower outlasts a power cut.
func (f *File) SaveCopy(generation uint64) error {
	data, err := f.read(Name, math.MaxInt32)
	if err != nil {
		return err
	}
	name := CopyName(generation)
	file, err := f.Dir.Folder.Create(name, Name)
	if err != nil {
		return err
	}
	n, err := file.WriteAt(data, 0)
	f.Dir.BytesWritten.Add(int64(n))
	_ = file.Close() // a reader verifies what it finds
	if err != nil {
		_ = f.Dir.Remove(name) // or else the next Open sweeps it away
	}
	return err
}

// LoadCopy is Load for what SaveCopy has written.
func (f *File) LoadCopy(generation uint64) (*State, error) { return f.load(CopyName(generation)) }

// InPlace reports whether the manifest that was last read is the folder's manifest now.
func (f *File) InPlace() (bool, error) {
	header, err := f.read(Name, int64(headerBytes))
	return err == nil && headerIntact(header) && identityOf(header) == f.identity, err
}
