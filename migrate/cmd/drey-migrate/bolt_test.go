package main

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/dreydb/drey/internal/cli"
)

const pageBytes = 4096

func boltContents() contents {
	want := contents{
		"empty/": "0", "small/": fmt.Sprint(uint64(math.MaxUint64)), "small/inline": "INLINE", "small/nothing": "",
		"a/": "7", "a/\x00\xff": "\x00", "a/b/": "0", "a/b/c/": "1", "a/b/c/large": strings.Repeat("x", 30_000),
		"a/z" + strings.Repeat("k", bbolt.MaxKeySize-1): "longest key",
	}
	for i := range 500 {
		want[fmt.Sprintf("a/b/key%03d", i)] = fmt.Sprint("value ", i)
	}
	return want
}

// writeBolt makes a file from contents as readStore lists them.
func writeBolt(t *testing.T, all contents, opts bbolt.Options) string {
	path := filepath.Join(t.TempDir(), "source \xff.db")
	if runtime.GOOS != "linux" { // where a name must be Unicode
		path = strings.ToValidUTF8(path, "")
	}
	opts.NoSync, opts.NoGrowSync = true, true
	db, err := bbolt.Open(path, 0o600, &opts)
	must(t, err)
	defer db.Close()
	must(t, db.Update(func(tx *bbolt.Tx) error {
		for path, value := range all {
			b, names := tx.Cursor().Bucket(), strings.Split(path, "/")
			for _, name := range names[:len(names)-1] {
				b, err = b.CreateBucketIfNotExists([]byte(name))
				must(t, err)
			}
			if key := names[len(names)-1]; key != "" {
				must(t, b.Put([]byte(key), []byte(value)))
				continue
			}
			var sequence uint64
			_, err := fmt.Sscan(value, &sequence)
			must(t, err)
			must(t, b.SetSequence(sequence))
		}
		return nil
	}))
	return path
}

func TestBoltIsCopiedWhole(t *testing.T) {
	for name, opts := range map[string]bbolt.Options{"default": {}, "other pages and no freelist": {PageSize: 16384, NoFreelistSync: true}} {
		t.Run(name, func(t *testing.T) {
			r, store := migrateFrom(t, writeBolt(t, boltContents(), opts), nil, "--compression", "fast", "--memory", "8MiB")
			r.want(t, cli.ExitOK, "copied and verified 505 keys", "5 buckets and 3 sequences")
			wantSame(t, readStore(t, store, nil), boltContents())
			if strings.ContainsAny(r.output, "\r%") || strings.Contains(r.output, "not") {
				t.Errorf("the output has a bar or a note:\n%s", r.output)
			}
		})
	}
}

func TestBucketNamesMayBeLongerThanKeys(t *testing.T) {
	name := strings.Repeat("n", cli.MaxKeyBytes)
	want := contents{name + "/": "0", name + "/k": "v"}
	r, store := migrateFrom(t, writeBolt(t, want, bbolt.Options{}), nil)
	r.want(t, cli.ExitOK)
	wantSame(t, readStore(t, store, nil), want)
	refuse(t, writeBolt(t, contents{name + "n/": "0"}, bbolt.Options{}), cli.ExitFailure, "65,536 bytes", "shorter")
}

func TestBoltWithoutBuckets(t *testing.T) {
	r, store := migrateFrom(t, writeBolt(t, nil, bbolt.Options{}), nil)
	r.want(t, cli.ExitOK, "0 keys")
	wantSame(t, readStore(t, store, nil), contents{})
}

func TestFileOfBoltItself(t *testing.T) {
	packed, err := gzip.NewReader(bytes.NewReader(readFile(t, "testdata/bolt-1.3.1.db.gz")))
	must(t, err)
	file, err := io.ReadAll(packed)
	must(t, err)
	if binary.NativeEndian.Uint32(file[boltMagicAt:]) != boltMagic {
		t.Skip("the file is little-endian")
	}
	want := contents{"users/": "3", "users/ada": "Ada Lovelace", "users/many/": "0"}
	for i := range 300 {
		want[fmt.Sprintf("users/many/%03d", i)] = "value"
	}
	r, store := migrateFrom(t, tempFile(t, file), nil)
	r.want(t, cli.ExitOK)
	wantSame(t, readStore(t, store, nil), want)
}

func TestBoltInUse(t *testing.T) {
	path := writeBolt(t, nil, bbolt.Options{})
	db, err := bbolt.Open(path, 0, nil)
	must(t, err)
	defer db.Close()
	refuse(t, path, cli.ExitLocked, "stop the program")
}

func TestBadBoltFiles(t *testing.T) {
	good := readFile(t, writeBolt(t, boltContents(), bbolt.Options{PageSize: pageBytes}))
	put32 := binary.NativeEndian.PutUint32
	inHeaders := func(at int, n uint32) func([]byte) []byte {
		return func(file []byte) []byte {
			put32(file[at:], n)
			put32(file[pageBytes+at:], n)
			return file
		}
	}
	change := func(at int, n uint32) func([]byte) []byte {
		return func(file []byte) []byte {
			put32(file[at:], n)
			return file
		}
	}
	// A page has 16 bytes of header, then 16 for each entry; in a leaf, the last 4 are the value's size.
	leaf := bytes.Index(good, []byte("value 250")) / pageBytes * pageBytes
	inline := bytes.Index(good, []byte("inlineINLINE")) - 16 - 2*16
	freelist := int(binary.NativeEndian.Uint64(good[48:])) * pageBytes
	for name, c := range map[string]struct {
		spoil  func([]byte) []byte
		code   cli.ExitCode
		phrase string
	}{
		"empty":               {func([]byte) []byte { return nil }, cli.ExitNoStore, "empty file"},
		"text":                {func([]byte) []byte { return []byte("hello") }, cli.ExitNoStore, "drey import"},
		"format 1":            {inHeaders(boltVersionAt, 1), cli.ExitVersion, "format 1"},
		"other byte order":    {inHeaders(boltMagicAt, 0xEDDA0CED), cli.ExitVersion, "byte order"},
		"both headers":        {inHeaders(boltChecksumAt, 1), cli.ExitCorrupt, "checksum"},
		"newest header":       {change(boltChecksumAt, 1), cli.ExitOK, "last commit may be missing"},
		"cut in the header":   {func(file []byte) []byte { return file[:100] }, cli.ExitCorrupt, "backup"},
		"cut in the data":     {func(file []byte) []byte { return file[:5*pageBytes] }, cli.ExitCorrupt, "cut short"},
		"page of zeros":       {func(file []byte) []byte { clear(file[leaf : leaf+pageBytes]); return file }, cli.ExitCorrupt, "bbolt compact"},
		"inline zeros":        {func(file []byte) []byte { clear(file[inline : inline+48]); return file }, cli.ExitCorrupt, `bucket "small" cannot be opened`},
		"endless freelist":    {change(freelist+12, math.MaxUint32), cli.ExitCorrupt, "more pages than it has"},
		"huge value":          {change(leaf+28, 1<<30+1), cli.ExitCorrupt, "outside the file"},
		"key beyond the file": {change(leaf+20, 1<<30), cli.ExitCorrupt, "damaged"},
		"inline beyond":       {change(inline+20, 100_000), cli.ExitCorrupt, "cannot be opened"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			refuse(t, tempFile(t, c.spoil(slices.Clone(good))), c.code, c.phrase)
		})
	}
}

// Bolt has no checksums, so some of this damage passes for data.
func TestRandomDamageToBoltEndsWell(t *testing.T) {
	good := readFile(t, writeBolt(t, boltContents(), bbolt.Options{PageSize: pageBytes}))
	random := rand.New(rand.NewPCG(1, 2))
	for range *damageRounds {
		file := slices.Clone(good)
		at := (2+random.IntN(len(file)/pageBytes-2))*pageBytes + random.IntN(64)
		file[at] ^= 1 << random.IntN(8)
		if r, _ := migrateFrom(t, tempFile(t, file), nil); r.code != cli.ExitOK && r.code != cli.ExitCorrupt {
			t.Errorf("damage at %d gave exit code %d:\n%s", at, r.code, r.output)
		}
	}
}
