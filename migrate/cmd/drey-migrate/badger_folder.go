package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dgraph-io/badger/v4"

	"github.com/dreydb/drey/internal/cli"
	"github.com/dreydb/drey/internal/manifest"
)

// Badger's MANIFEST starts so, big-endian.
//
//	0       4                   6        8
//	| magic | program's version | format |
const (
	badgerMagic  = "Bdgr"
	badgerFormat = 8
)

// badgerFolder is what can be known of a Badger database without opening it.
type badgerFolder struct {
	dir, valueDir        string
	tables, values, logs []string // absolute paths
	closedCleanly        bool
	programVersion       uint16
	key                  []byte

	locks      []*os.File
	complaints complaints
}

// inspectBadger recognises and locks a folder, and finds its key.
func inspectBadger(j job) (*badgerFolder, error) {
	f := &badgerFolder{dir: j.Source, valueDir: j.ValueDir}
	err := f.readFormat()
	if err == nil {
		err = f.lock()
	}
	if err == nil {
		err = f.list()
	}
	if err == nil {
		err = f.findKey(j.SourceKeys)
	}
	if err == nil && f.key != nil && j.StoreKey == nil && !j.NoEncryption {
		err = failf(cli.ExitUsage, "%s is encrypted, and the store would not be; give the store a key with --key-file, or add --no-encryption", f.dir)
	}
	if err != nil {
		f.unlock()
		return nil, err
	}
	return f, nil
}

// file returns a path in the folder. Cleaning it would change where ".." leads.
func (f *badgerFolder) file(name string) string { return f.dir + string(filepath.Separator) + name }

func (f *badgerFolder) has(name string) bool {
	_, err := os.Stat(f.file(name))
	return err == nil
}

func (f *badgerFolder) readFormat() error {
	header, err := readAt(f.file(badger.ManifestFilename), 0, 8)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err != nil || !strings.HasPrefix(string(header), badgerMagic) {
		return f.explainNoManifest()
	}
	f.programVersion = binary.BigEndian.Uint16(header[4:])
	switch format := binary.BigEndian.Uint16(header[6:]); {
	case format < badgerFormat:
		return failf(cli.ExitVersion, "%s has format %d, from an older Badger, and this command reads v4's format %d\n"+
			"run 'badger backup --dir SOURCE -f FILE' with the version that wrote it, then 'badger restore --dir NEW -f FILE' with v4, and migrate NEW",
			f.dir, format, badgerFormat)
	case format > badgerFormat:
		return failf(cli.ExitVersion, "%s has format %d, from a newer Badger, and this command reads v4's format %d\n%s", f.dir, format, badgerFormat, importAdvice)
	}
	return nil
}

func (f *badgerFolder) explainNoManifest() error {
	values, _ := listFiles(f.dir, ".vlog") // only for a hint
	switch {
	case f.has(manifest.Name):
		return failf(cli.ExitNoStore, "%s is a Drey store already; the order is SOURCE STORE", f.dir)
	case f.has(badger.KeyRegistryFileName):
		return errDamaged(f.dir, errors.New("its MANIFEST is missing or unreadable"), restoreAdvice)
	case len(values) > 0:
		return failf(cli.ExitNoStore, "%s holds only Badger's values; give the folder with MANIFEST as SOURCE, and this one as --value-dir", f.dir)
	}
	return failf(cli.ExitNoStore, "%s is no Badger folder; for bbolt, give the file itself\n%s", f.dir, importAdvice)
}

func (f *badgerFolder) lock() error {
	for _, dir := range slices.DeleteFunc([]string{f.dir, f.valueDir}, func(dir string) bool { return dir == "" }) {
		lock, err := lockShared(dir)
		if errors.Is(err, fs.ErrNotExist) {
			return failf(cli.ExitUsage, "there is no folder %s", dir)
		} else if err != nil {
			return err
		}
		f.locks = append(f.locks, lock)
	}
	return nil
}

func (f *badgerFolder) unlock() {
	for _, lock := range f.locks {
		lock.Close()
	}
}

func (f *badgerFolder) list() (err error) {
	if f.tables, err = listFiles(f.dir, ".sst"); err != nil {
		return err
	}
	if f.logs, err = listFiles(f.dir, ".mem"); err != nil {
		return err
	}
	f.closedCleanly = len(f.logs) == 0 && !f.has("LOCK")
	if f.valueDir == "" {
		f.values, err = listFiles(f.dir, ".vlog")
	} else if f.values, err = listFiles(f.valueDir, ".vlog"); err == nil && len(f.values) == 0 {
		err = failf(cli.ExitUsage, "--value-dir %s holds no .vlog file", f.valueDir)
	}
	return err
}

// listFiles returns the numbered files with an extension. It leaves out empty
// ones, which a crash can leave and Badger cannot open.
func listFiles(dir, extension string) (paths []string, err error) {
	if dir, err = resolve(dir); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.TrimLeft(entry.Name(), "0123456789") != extension {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		if info, err := os.Stat(path); err != nil {
			return nil, err
		} else if info.Size() > 0 {
			paths = append(paths, path)
		}
	}
	return paths, err
}

// findKey picks the candidate that opens the key registry.
func (f *badgerFolder) findKey(candidates [][]byte) error {
	dir, err := resolve(f.dir)
	if err != nil {
		return err
	}
	for _, key := range append([][]byte{nil}, candidates...) {
		_, err := badger.OpenKeyRegistry(badger.KeyRegistryOptions{Dir: dir, ReadOnly: true, EncryptionKey: key})
		switch {
		case errors.Is(err, badger.ErrEncryptionKeyMismatch):
			continue
		case err != nil:
			return errDamaged(f.dir, err, restoreAdvice)
		case key == nil && candidates != nil && f.has(badger.KeyRegistryFileName):
			return failf(cli.ExitWrongKey, "%s is not encrypted; give no source key", f.dir)
		}
		f.key = key
		return nil
	}
	const where = "--source-key-file, DREY_SOURCE_KEY_FILE or DREY_SOURCE_KEY"
	if candidates == nil {
		return failf(cli.ExitWrongKey, "%s is encrypted, or else its KEYREGISTRY is damaged; give its key with %s", f.dir, where)
	}
	return failf(cli.ExitWrongKey, "%s does not open with the key in %s; give the one that its program passes to WithEncryptionKey", f.dir, where)
}

func (f *badgerFolder) explainLostValue(key []byte, cause string) error {
	if len(f.values) == 0 {
		return failf(cli.ExitUsage, "%s has no .vlog file, and the value of key %.100q is in one; name Badger's ValueDir with --value-dir", f.dir, key)
	}
	if _, reason, found := strings.Cut(cause, " Error: "); found {
		cause = reason
	}
	return errDamaged(f.dir, fmt.Errorf("the value of key %.100q cannot be read: %s", key, cause), restoreAdvice)
}
