package drey

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/dreydb/drey/internal/compress"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/lend"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/vfs"
)

// Options says how to open a store. The zero value is safe and fast. Every
// option but the key may differ from one Open to the next.
type Options struct {
	// Memory is the ceiling on the store's own memory, in bytes, whatever the
	// size of the data or of a transaction. Zero is 128 MiB, and the least is
	// 8 MiB. Mapped pages of files, which the kernel evicts, lie outside it.
	Memory int64
	// NoSync returns from a commit without waiting for the disk. Commits still
	// survive a killed process, and a power cut may lose only the newest.
	NoSync bool
	// ReadOnly changes no file. Any number of processes may open a store so,
	// while none has it open for writing.
	ReadOnly bool
	// Follow is read-only too, and works beside a writer in another process on the
	// same machine, which may start, close or be killed at any time. Transactions see
	// its commits within 100 ms, or at once after [DB.Sync]. It needs only permission
	// to read, and the store must exist.
	Follow bool
	// InMemory uses no files, and needs dir to be "". The data lies outside
	// Memory, and is gone at Close.
	InMemory bool
	// Preload reads and verifies all data at Open, so that first reads are warm.
	Preload bool
	// Compression applies to what is written from now on, and Compact brings the
	// rest to it.
	Compression Compression
	// EncryptionKey, of 32 bytes, encrypts a new store, and is then needed to
	// open it.
	EncryptionKey []byte
	// Now is the clock for expiry and history; nil is time.Now. It may be called
	// from any goroutine.
	Now func() time.Time
	// Logger receives failures of background work, and hints. Nil is silent.
	Logger *slog.Logger
}

// Compression trades speed for space. Data that does not shrink is stored plain.
type Compression int

// The kinds of compression.
const (
	NoCompression Compression = iota
	// FastCompression packs each small value, and each key, by itself, with a
	// dictionary that is learned from the data. Large values get S2.
	FastCompression
	// BestCompression packs them tighter, and takes about twice as long to unpack.
	// Large values get Zstandard, at the best level that fits in Options.Memory.
	BestCompression
)

var methods = map[Compression]compress.Method{
	NoCompression: compress.None, FastCompression: compress.S2, BestCompression: compress.Zstd,
	compress.AsBeforeOption: compress.AsBefore,
}

const (
	defaultMemoryBytes = 128 << 20
	minMemoryBytes     = 8 << 20
)

// configure checks the options, and returns where and how to run the engine.
func configure(dir string, opts *Options) (path string, config engine.Config, err error) {
	var o Options
	if opts != nil {
		o = *opts
	}
	if o.Memory == 0 {
		o.Memory = defaultMemoryBytes
	}
	if err := o.validate(dir); err != nil {
		return "", config, err
	}
	config = engine.NewConfig(o.Memory)
	config.NoSync, config.ReadOnly, config.Preload = o.NoSync, o.ReadOnly, o.Preload
	config.Follow = o.Follow
	config.Compression = methods[o.Compression]
	config.Key, config.Now, config.Logger = bytes.Clone(o.EncryptionKey), o.Now, o.Logger
	config.CheckBytes, err = checkBytes()
	if err != nil {
		return "", config, err
	}
	if o.InMemory {
		config.FS, config.BackupFS = vfs.NewMemory(), vfs.Disk
		return filepath.Join(string(filepath.Separator), "memory"), config, nil
	}
	// Messages may come long after Open, when the working folder may be another.
	path, err = absolute(dir)
	return path, config, err
}

// checkBytes reports whether misuse of lent bytes is to fault at once.
func checkBytes() (bool, error) {
	const variable = "DREY_CHECK_BYTES"
	setting := os.Getenv(variable)
	if setting == "" {
		return lend.CheckedByDefault, nil
	}
	check, err := strconv.ParseBool(setting)
	if err != nil {
		return false, fmt.Errorf("drey: %s is %q; set it to 1 or 0", variable, setting)
	}
	return check, nil
}

// absolute is filepath.Abs, but takes ".." after a symbolic link as the system
// does, and not by its spelling.
func absolute(dir string) (string, error) {
	if runtime.GOOS == "windows" { // where the system goes by spelling too
		return filepath.Abs(dir)
	}
	if !filepath.IsAbs(dir) {
		working, err := os.Getwd()
		if err != nil {
			return "", err
		}
		dir = working + "/" + dir
	}
	last := strings.LastIndex(dir+"/", "/../")
	if last < 0 {
		return filepath.Clean(dir), nil
	}
	last += len("/..")
	above, err := filepath.EvalSymlinks(dir[:last])
	return filepath.Join(above, dir[last:]), err
}

func (o *Options) validate(dir string) error {
	_, knownCompression := methods[o.Compression]
	switch {
	case o.Memory < minMemoryBytes:
		return fmt.Errorf("drey: Options.Memory is %d bytes; give at least 8 MiB, or 0 for the default", o.Memory)
	case !knownCompression:
		return fmt.Errorf("drey: Options.Compression is %d; use NoCompression, FastCompression or BestCompression", o.Compression)
	case o.InMemory && dir != "":
		return fmt.Errorf("drey: Options.InMemory uses no folder, so dir must be empty, not %q", dir)
	case o.InMemory && o.ReadOnly:
		return errors.New("drey: a store with both Options.InMemory and Options.ReadOnly could never hold anything")
	case o.InMemory && o.Follow:
		return errors.New("drey: Options.Follow needs a folder that a writer shares, and Options.InMemory has none")
	case !o.InMemory && dir == "":
		return errors.New("drey: dir is empty; name a folder, or set Options.InMemory")
	case o.EncryptionKey != nil:
		// An empty key is refused too: it is a secret that failed to load.
		return checkKey(o.EncryptionKey)
	}
	return nil
}

func checkKey(key []byte) error {
	if len(key) != seal.KeyBytes {
		return fmt.Errorf("%w: a key has %d bytes, and this one has %d", ErrWrongKey, seal.KeyBytes, len(key))
	}
	return seal.CheckEncryption()
}
