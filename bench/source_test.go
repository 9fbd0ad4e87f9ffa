package main

import (
	"context"
	"errors"
	"hash/crc32"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/bench/internal/system"
)

// A source gives each of its files to put.
type source func(put func(path, content []byte) error) error

// BenchmarkSourceSize stores Go's own source, a file to a key, and reports the
// disk that the closed store takes, as a share of the files' bytes.
func BenchmarkSourceSize(b *testing.B) {
	tree := goSource(b)
	for _, s := range []struct {
		name string
		load func(dir string, files source) error
	}{
		{"drey-fast", loadDrey(drey.FastCompression)},
		{"drey-best", loadDrey(drey.BestCompression)},
		{"badger-zstd", loadBadger},
	} {
		b.Run(s.name, func(b *testing.B) {
			for b.Loop() {
				dir, total := b.TempDir(), 0
				loadErr := s.load(dir, filesOf(tree, &total))
				size, err := system.DiskUse(dir)
				if err := errors.Join(loadErr, err); err != nil {
					b.Fatal(err)
				}
				b.ReportMetric(100*float64(size)/float64(total), "%")
			}
		})
	}
}

// BenchmarkSourceGet reads a random file of that store, one to a transaction:
// the cost of reading data that does compress.
func BenchmarkSourceGet(b *testing.B) {
	var paths [][]byte
	files := func(put func(path, content []byte) error) error {
		paths = paths[:0]
		return filesOf(goSource(b), new(int))(func(path, content []byte) error {
			paths = append(paths, path)
			return put(path, content)
		})
	}
	for _, s := range []struct {
		name        string
		compression drey.Compression
	}{{"drey", drey.NoCompression}, {"drey-fast", drey.FastCompression}, {"drey-best", drey.BestCompression}} {
		b.Run(s.name, func(b *testing.B) {
			dir := b.TempDir()
			if err := loadDrey(s.compression)(dir, files); err != nil {
				b.Fatal(err)
			}
			db, err := drey.Open(dir, nil)
			if err != nil {
				b.Fatal(err)
			}
			random := rand.New(rand.NewPCG(1, 1))
			for err == nil && b.Loop() {
				err = db.View(func(tx drey.Tx) error {
					content, err := tx.Get(paths[random.IntN(len(paths))])
					crc32.ChecksumIEEE(content) // touches every byte
					return err
				})
			}
			if err := errors.Join(err, db.Close()); err != nil {
				b.Fatal(err)
			}
		})
	}
}

func goSource(b *testing.B) fs.FS {
	root, err := exec.CommandContext(b.Context(), "go", "env", "GOROOT").Output()
	if err != nil {
		b.Fatal(err)
	}
	return os.DirFS(filepath.Join(strings.TrimSpace(string(root)), "src"))
}

func filesOf(tree fs.FS, totalBytes *int) source {
	return func(put func(path, content []byte) error) error {
		return fs.WalkDir(tree, ".", func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			content, err := fs.ReadFile(tree, path)
			if err != nil {
				return err
			}
			*totalBytes += len(content)
			return put([]byte(path), content)
		})
	}
}

func loadDrey(compression drey.Compression) func(string, source) error {
	return func(dir string, files source) error {
		db, err := drey.Open(dir, &drey.Options{Compression: compression})
		if err != nil {
			return err
		}
		err = db.Update(func(tx drey.Tx) error { return files(tx.Put) })
		return errors.Join(err, db.Compact(context.Background()), db.Close())
	}
}

func loadBadger(dir string, files source) error {
	db, err := badger.Open(badger.DefaultOptions(dir).WithLogger(nil).WithCompression(options.ZSTD))
	if err != nil {
		return err
	}
	batch := db.NewWriteBatch()
	return errors.Join(files(batch.Set), batch.Flush(), db.Flatten(1), db.Close())
}
