package store

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// settledFiles returns the bytes of a settled store of rows that compress well.
func settledFiles(t *testing.T, name string, value []byte, rows int) (content []byte) {
	kind, _ := Find(name)
	dir := t.TempDir()
	s, err := kind.Open(Config{Dir: dir, Unsynced: true})
	must(t, err)
	var ops []Op
	for i := range rows {
		ops = append(ops, Op{Key: fmt.Append(nil, i), Value: value})
	}
	must(t, errors.Join(s.Write(ops), s.Settle(), s.Close()))
	s, err = kind.Open(Config{Dir: dir}) // Pebble keeps old logs until it is opened again.
	must(t, err)
	must(t, s.Close())
	must(t, filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		file, err := os.ReadFile(path)
		content = append(content, file...)
		return err
	}))
	return content
}

func TestStoresCompressAndEncryptAsTheirNamesSay(t *testing.T) {
	const rows, phrase = 10_000, "words in the clear, "
	value := bytes.Repeat([]byte(phrase), 60) // Badger's defaults would refuse that many at once.
	for name, compresses := range map[string]bool{
		"drey-encrypted": false, "drey-encrypted-fast": true, "pebble-snappy": true, "pebble-zstd": true,
		"pebble-snappy-128mib": true, "pebble-zstd-128mib": true,
		"badger-snappy": true, "badger-zstd": true, "badger-encrypted": true,
	} {
		content := settledFiles(t, name, value, rows)
		if shrunk := len(content) < rows*len(value)/2; shrunk != compresses {
			t.Errorf("%s takes %d bytes for %d", name, len(content), rows*len(value))
		}
		readable, encrypts := bytes.Contains(content, []byte(phrase)), slices.Contains(strings.Split(name, "-"), "encrypted")
		if readable == encrypts && !strings.Contains(name, "zstd") { // zstd may recode even the first occurrence.
			t.Errorf("%s: whether its files show a value is %t", name, readable)
		}
	}
}
