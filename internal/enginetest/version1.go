package enginetest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"github.com/dreydb/drey/internal/compress"
)

// A Stage is a moment in the life of a [Version1] store.
type Stage string

// The stages, in the order in which they were made.
const (
	// Backup is a backup of the store, which still has some of these tables later.
	Backup Stage = "backup"
	Closed Stage = "closed"
	// Killed has commits that are only in its log.
	Killed Stage = "killed"
)

// Version1 is a tiny store that the release of format 1 wrote, at the time 1 ms.
// It is shared, so it must not be changed. See testdata/version1.
type Version1 struct {
	Name        string
	Compression compress.Method
	Key         []byte
	// Files is each stage's folder, and Rows its root bucket.
	Files map[Stage]map[string][]byte
	Rows  map[Stage]map[string]Record
}

// A Record is what a key holds. Its expiry is in Unix milliseconds, or row.Never.
type Record struct {
	Value  []byte
	Expiry int64
}

// Version1Stores returns a store for each setting. It panics if they cannot be read.
var Version1Stores = sync.OnceValue(func() []*Version1 {
	key := bytes.Repeat([]byte{7}, 32)
	stores := []*Version1{
		{Name: "plain"},
		{Name: "fast", Compression: compress.S2},
		{Name: "best", Compression: compress.Zstd},
		{Name: "encrypted", Key: key},
		{Name: "encrypted-fast", Key: key, Compression: compress.S2},
	}
	for _, store := range stores {
		if err := store.load(); err != nil {
			panic(err)
		}
	}
	return stores
})

func (v *Version1) load() error {
	packed, err := readFromRoot(filepath.Join("testdata", "version1", v.Name+".tar.gz"))
	if err != nil {
		return err
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return err
	}
	v.Files, v.Rows = map[Stage]map[string][]byte{Backup: {}, Closed: {}, Killed: {}}, map[Stage]map[string]Record{}
	for archive := tar.NewReader(unzipped); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = v.add(header.Name, archive)
		}
		if err != nil {
			return err
		}
	}
}

func (v *Version1) add(name string, content io.Reader) (err error) {
	stage, isRows := strings.CutSuffix(name, ".json")
	if isRows {
		rows := map[string]Record{}
		v.Rows[Stage(stage)] = rows
		return json.NewDecoder(content).Decode(&rows)
	}
	v.Files[Stage(path.Dir(name))][path.Base(name)], err = io.ReadAll(content)
	return err
}

// readFromRoot reads a file of the repository, from the folder of any of its packages.
func readFromRoot(name string) ([]byte, error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	for ; ; dir = filepath.Dir(dir) {
		data, err := os.ReadFile(filepath.Join(dir, name))
		if !errors.Is(err, os.ErrNotExist) || dir == filepath.Dir(dir) {
			return data, err
		}
	}
}
