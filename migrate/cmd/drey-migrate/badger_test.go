//go:build unix

package main

import (
	"archive/zip"
	"bytes"
	"encoding/hex"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dgraph-io/badger/v4"

	"github.com/dreydb/drey/internal/cli"
)

// testBadger is a source in the making, and what its copy should hold.
type testBadger struct {
	t    *testing.T
	opts badger.Options
	db   *badger.DB
	want contents
}

func newBadger(t *testing.T, adjust func(badger.Options) badger.Options) *testBadger {
	opts := badger.DefaultOptions(t.TempDir()).WithLogger(nil).WithMemTableSize(1 << 20).WithValueThreshold(100).
		WithValueLogFileSize(1 << 20).WithBlockCacheSize(1 << 20).WithIndexCacheSize(1 << 20).WithNumCompactors(0)
	if adjust != nil {
		opts = adjust(opts)
	}
	b := &testBadger{t: t, opts: opts, want: contents{}}
	b.open()
	t.Cleanup(b.close)
	for i := range 300 {
		b.set(&badger.Entry{Key: fmt.Appendf(nil, "key%03d", i), Value: bytes.Repeat([]byte{byte(i)}, i)})
	}
	return b
}

func (b *testBadger) open() {
	var err error
	b.db, err = badger.Open(b.opts)
	must(b.t, err)
}

func (b *testBadger) close() { must(b.t, b.db.Close()) }

func (b *testBadger) set(e *badger.Entry) {
	if b.want[string(e.Key)] = string(e.Value); e.ExpiresAt != 0 {
		b.want[string(e.Key)] += fmt.Sprint("@", e.ExpiresAt)
	}
	must(b.t, b.db.Update(func(txn *badger.Txn) error { return txn.SetEntry(e) }))
}

func (b *testBadger) delete(key string) {
	delete(b.want, key)
	must(b.t, b.db.Update(func(txn *badger.Txn) error { return txn.Delete([]byte(key)) }))
}

// image returns a copy of the folder as it is now, even if open, as a crash would leave it.
func (b *testBadger) image() string {
	dir := b.t.TempDir()
	must(b.t, os.CopyFS(dir, os.DirFS(b.opts.Dir)))
	os.Remove(filepath.Join(dir, "DISCARD")) // large, and never read
	return dir
}

func TestBadgerIsCopiedWhole(t *testing.T) {
	b := newBadger(t, func(o badger.Options) badger.Options { return o.WithExternalMagic(3).WithMaxLevels(9) })
	b.set(&badger.Entry{Key: []byte("key010"), Value: []byte("newer"), UserMeta: 1})
	b.set(&badger.Entry{Key: []byte("key020"), Value: []byte("lapsed"), ExpiresAt: 1})
	delete(b.want, "key020")
	b.delete("key030")
	b.set(&badger.Entry{Key: []byte("soon"), Value: []byte("v"), ExpiresAt: uint64(time.Now().Unix()) + 86400})
	b.set(&badger.Entry{Key: []byte("far"), Value: []byte("v"), ExpiresAt: 1 << 40})
	b.set(&badger.Entry{Key: []byte("farthest"), Value: []byte("v"), ExpiresAt: math.MaxUint64})
	b.want["farthest"] = "v@4611686018427386"
	b.set(&badger.Entry{Key: bytes.Repeat([]byte{0xff}, 65000)})
	b.close()

	r, store := migrateFrom(t, b.opts.Dir, nil)
	r.want(t, cli.ExitOK, "302 keys", "the expiry of 3 keys", "3 old versions (about 60 B)", "user-meta byte of 1 key\n", "1 expired key\n")
	wantSame(t, readStore(t, store, nil), b.want)
}

func TestBadgerInManagedMode(t *testing.T) {
	dir := t.TempDir()
	db, err := badger.OpenManaged(badger.DefaultOptions(dir).WithLogger(nil).WithMemTableSize(8 << 20))
	must(t, err)
	for _, version := range []uint64{math.MaxUint64, 5} {
		txn := db.NewTransactionAt(version, true)
		must(t, txn.Set([]byte("k"), fmt.Append(nil, version)))
		must(t, txn.CommitAt(version, nil))
	}
	must(t, db.Close())
	r, store := migrateFrom(t, dir, nil)
	r.want(t, cli.ExitOK, "1 old version ")
	wantSame(t, readStore(t, store, nil), contents{"k": fmt.Sprint(uint64(math.MaxUint64))})
}

func TestFolderOfBadgerV3(t *testing.T) {
	packed, err := zip.OpenReader("testdata/badger-3.2103.5.zip")
	must(t, err)
	defer packed.Close()
	dir := t.TempDir()
	must(t, os.CopyFS(dir, packed))
	r, store := migrateFrom(t, dir, nil)
	r.want(t, cli.ExitOK)
	wantSame(t, readStore(t, store, nil), contents{"ada": "Ada Lovelace", "large": strings.Repeat("value", 1000), "lapses": "later@7258118400"})
}

func TestBadgerThatWasNotClosed(t *testing.T) {
	for name, key := range map[string]string{"plain": "", "encrypted": "sixteen byte key"} {
		t.Run(name, func(t *testing.T) {
			b := newBadger(t, func(o badger.Options) badger.Options { return o.WithEncryptionKey([]byte(key)) })
			flushedLog := readFile(t, filepath.Join(b.opts.Dir, "00001.mem"))
			b.close()
			b.open()
			b.set(&badger.Entry{Key: []byte("key010"), Value: bytes.Repeat([]byte("in the value log"), 20)})
			b.set(&badger.Entry{Key: []byte("new"), Value: []byte("only in the log")})
			b.delete("key030")
			crashed := b.image()
			// What else a crash leaves: a log already in a table, and files just begun.
			for name, content := range map[string][]byte{"00000.mem": flushedLog, "000099.sst": []byte("half"), "00099.mem": nil, "000099.vlog": nil} {
				must(t, os.WriteFile(filepath.Join(crashed, name), content, 0o600))
			}
			env := environment{}
			if key != "" {
				env["DREY_SOURCE_KEY"] = key
			}
			r, store := migrateFrom(t, crashed, env, "--no-encryption")
			r.want(t, cli.ExitOK, "not closed cleanly", " 2 old versions")
			wantSame(t, readStore(t, store, nil), b.want)
		})
	}
}

func TestBadgerInUse(t *testing.T) {
	refuse(t, newBadger(t, nil).opts.Dir, cli.ExitLocked, "stop the program")
}

func TestBadgerWithAValueFolder(t *testing.T) {
	values := t.TempDir()
	b := newBadger(t, func(o badger.Options) badger.Options { return o.WithValueDir(values) })
	b.close()
	before := fingerprint(t, values)
	refuse(t, b.opts.Dir, cli.ExitUsage, "--value-dir")
	refuse(t, values, cli.ExitNoStore, "--value-dir")
	r, _ := migrateFrom(t, b.opts.Dir, nil, "--value-dir", t.TempDir())
	r.want(t, cli.ExitUsage, "no .vlog file")
	for _, dir := range []string{b.opts.Dir, values} {
		runCommand(t, nil, "--value-dir", values, b.opts.Dir, filepath.Join(dir, "new")).want(t, cli.ExitUsage, "lies in it")
	}
	r, store := migrateFrom(t, b.opts.Dir, nil, "--value-dir", values)
	r.want(t, cli.ExitOK)
	wantSame(t, readStore(t, store, nil), b.want)
	wantSame(t, fingerprint(t, values), before)
}

func TestEncryptedBadger(t *testing.T) {
	const key = "0123456789abcdef0123456789abcdef" // 32 bytes, which also spell 16
	b := newBadger(t, func(o badger.Options) badger.Options { return o.WithEncryptionKey([]byte(key)) })
	b.close()
	refuse(t, b.opts.Dir, cli.ExitWrongKey, "is encrypted", "--source-key-file")
	r, _ := migrateFrom(t, b.opts.Dir, environment{"DREY_SOURCE_KEY": strings.ToUpper(key)})
	r.want(t, cli.ExitWrongKey, "does not open")
	r, _ = migrateFrom(t, b.opts.Dir, environment{"DREY_SOURCE_KEY": key})
	r.want(t, cli.ExitUsage, "--no-encryption")

	storeKey := bytes.Repeat([]byte{0xA7}, 32)
	for _, spelling := range []string{key + "\r\n", hex.EncodeToString([]byte(key)) + "\n"} {
		r, store := migrateFrom(t, b.opts.Dir, environment{"DREY_KEY": hex.EncodeToString(storeKey)}, "--source-key-file", tempFile(t, []byte(spelling)))
		r.want(t, cli.ExitOK)
		wantSame(t, readStore(t, store, storeKey), b.want)
	}
}

func TestBadBadgerFolders(t *testing.T) {
	b := newBadger(t, nil)
	b.close()
	r, _ := migrateFrom(t, b.opts.Dir, environment{"DREY_SOURCE_KEY": "sixteen byte key"})
	r.want(t, cli.ExitWrongKey, "not encrypted")
	refuse(t, filepath.Join(b.opts.Dir, "MANIFEST"), cli.ExitNoStore, "give its folder")

	const table, values = "000001.sst", "000001.vlog"
	set := func(at int, to byte) func([]byte) []byte {
		return func(file []byte) []byte {
			file[(at+len(file))%len(file)] = to
			return file
		}
	}
	cut := func(size int) func([]byte) []byte { return func(file []byte) []byte { return file[:size] } }
	for name, c := range map[string]struct {
		file   string
		spoil  func([]byte) []byte // nil removes it
		code   cli.ExitCode
		phrase string
	}{
		"older format":      {"MANIFEST", set(7, 7), cli.ExitVersion, "badger backup"},
		"newer format":      {"MANIFEST", set(7, 9), cli.ExitVersion, "newer Badger"},
		"no manifest":       {"MANIFEST", nil, cli.ExitCorrupt, "MANIFEST is missing"},
		"manifest cut":      {"MANIFEST", cut(16), cli.ExitCorrupt, "does not list " + table},
		"no table":          {table, nil, cli.ExitCorrupt, "table 1"},
		"bad block":         {table, set(100, 0xEE), cli.ExitCorrupt, "backup"},
		"table that panics": {table, set(-4, 0x7F), cli.ExitCorrupt, "crashed its library"},
		"table cut":         {table, cut(2), cli.ExitCorrupt, "backup"},
		"bad value":         {values, set(-10, 0xEE), cli.ExitCorrupt, `key "key299" cannot be read`},
		"values cut":        {values, cut(1000), cli.ExitCorrupt, "cannot be read"},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(b.image(), c.file)
			if c.spoil == nil {
				must(t, os.Remove(path))
			} else {
				must(t, os.WriteFile(path, c.spoil(readFile(t, path)), 0o600))
			}
			refuse(t, filepath.Dir(path), c.code, c.phrase)
		})
	}
}

func TestRandomDamageToBadgerIsNeverCopied(t *testing.T) {
	b := newBadger(t, nil)
	b.close()
	dir, random := b.image(), rand.New(rand.NewPCG(3, 4))
	for round := range *damageRounds {
		path := filepath.Join(dir, []string{"000001.sst", "000001.sst", "000001.vlog", "MANIFEST"}[round%4])
		file := readFile(t, path)
		at, bit := random.IntN(len(file)), byte(1)<<random.IntN(8)
		flip := func() {
			file[at] ^= bit
			must(t, os.WriteFile(path, file, 0o600))
		}
		flip()
		switch r, store := migrateFrom(t, dir, nil); r.code {
		case cli.ExitOK:
			wantSame(t, readStore(t, store, nil), b.want)
		case cli.ExitCorrupt, cli.ExitVersion:
		default:
			t.Errorf("damage to %s at %d gave exit code %d:\n%s", path, at, r.code, r.output)
		}
		flip()
	}
}
