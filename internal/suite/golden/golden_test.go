package golden

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/zeebo/xxh3"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/storetest"
)

// A golden store was written once by each version of the format, and every
// later version must read it. Like the files, an entry here never changes.
type golden struct {
	options drey.Options
	content goldenContent
	killed  bool
	// since is the first version that has this store, if that is not 1.
	since int
	// A store with history keeps it from after its first commit, and is backed up then
	// and at the end. One that carries has its last commit in the manifest.
	history, carries bool
}

var goldenStores = map[string]golden{
	"plain":            {content: goldenRows},
	"compressed":       {content: goldenLongRows, options: drey.Options{Compression: drey.BestCompression}},
	"encrypted":        {content: goldenRows, options: drey.Options{EncryptionKey: goldenKey}},
	"killed":           {content: goldenRows, killed: true},
	"killed-encrypted": {content: goldenLongRows, killed: true, options: drey.Options{EncryptionKey: goldenKey, Compression: drey.FastCompression}},
	"collections":      {content: goldenCollections},

	"fast":           {since: 2, content: goldenDocuments, options: drey.Options{Compression: drey.FastCompression}},
	"best-encrypted": {since: 2, content: goldenDocuments, options: drey.Options{EncryptionKey: goldenKey, Compression: drey.BestCompression}},
	"carried":        {since: 2, content: goldenDocuments, carries: true},
	"records":        {since: 2, content: goldenRecords},
	"history":        {since: 2, content: goldenChanges, history: true, killed: true},
}

// lastGolden is the newest version that has a set. One gets its set when it is final.
const lastGolden = 2

var goldenKey = []byte("the key to Drey's golden stores.")

// Both dumps are of goldenLongRows. The wide one has the sizes that a value over 1 GiB
// needs, and like the backup of the store with history, is in the sets from version 2 on.
const goldenDump, goldenWideDump, goldenBackup = "stream.dump", "wide.dump", "backup"

func goldenDir(version int) string {
	return filepath.Join("..", "..", "..", "testdata", "golden", fmt.Sprint("v", version))
}

// copyGolden keeps a faulty Open away from the original.
func copyGolden(t *testing.T, version int, name string) string {
	dir := filepath.Join(t.TempDir(), name)
	if err := os.CopyFS(dir, os.DirFS(filepath.Join(goldenDir(version), name))); err != nil {
		t.Fatalf("%v; for a new version of the format, run: go test ./internal/suite/golden -run WriteGolden -write-golden", err)
	}
	return dir
}

func TestGoldenStoresOpen(t *testing.T) {
	t.Parallel()
	for version := 1; version <= lastGolden; version++ {
		for name, g := range goldenStores {
			if version < g.since {
				continue
			}
			t.Run(fmt.Sprintf("v%d/%s", version, name), func(t *testing.T) {
				dir, fresh := copyGolden(t, version, name), g.content.inMemory(t)
				before, readOnly := storetest.Fingerprint(t, dir), g.options
				readOnly.ReadOnly = true
				s := storetest.In(t, dir, readOnly)
				storetest.WantEqual(t, "it has a log", len(s.Paths(".log")) > 0, g.killed)
				g.content.wantSame(t, s, fresh)
				storetest.Must(t, s.Close())
				storetest.WantUntouched(t, dir, before)

				s.Options.ReadOnly = false
				s.Open()
				g.content.wantSame(t, s, fresh)
				for _, each := range []*storetest.Store{s, fresh} {
					each.MustUpdate(func(tx drey.Tx) { g.content.amend(t, tx) })
				}
				s.MustCompact()
				s.Reopen()
				g.content.wantSame(t, s, fresh)
			})
		}
	}
}

func TestGoldenStreamsRestore(t *testing.T) {
	for version := 1; version <= lastGolden; version++ {
		for _, name := range []string{goldenDump, goldenWideDump}[:min(version, 2)] {
			s := storetest.InMemory(t, drey.Options{})
			storetest.Must(t, storetest.Restore(s.DB, storetest.Need(os.ReadFile(filepath.Join(goldenDir(version), name)))(t)))
			goldenLongRows.wantSame(t, s, goldenLongRows.inMemory(t))
		}
	}
}

// fromTheFuture raises the version in a header, which every version keeps. It adds two,
// since a stream that needs no more still has the version before the newest.
func fromTheFuture(data []byte, checksumAt int) []byte {
	const versionAt = 8
	binary.LittleEndian.PutUint32(data[versionAt:], binary.LittleEndian.Uint32(data[versionAt:])+2)
	binary.LittleEndian.PutUint64(data[checksumAt:], xxh3.Hash(data[:checksumAt]))
	return data
}

// The store has a log to replay and files to sweep, so there is much to spoil.
func TestNewerVersionIsRefusedAndUntouched(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "store")
	save(t, goldenStores["killed-encrypted"].build(t), "/store", dir)
	path := filepath.Join(dir, manifest.Name)
	storetest.Must(t, os.WriteFile(path, fromTheFuture(storetest.Need(os.ReadFile(path))(t), 48), 0o644))
	before, s := storetest.Fingerprint(t, dir), storetest.OnDisk(t, drey.Options{EncryptionKey: goldenKey})
	storetest.Put(t, s, "a=1")
	dump := fromTheFuture(storetest.Need(os.ReadFile(filepath.Join(goldenDir(lastGolden), goldenDump)))(t), 12)
	storetest.WantAllErrors(t, []error{
		storetest.ErrorOf(drey.Open(dir, nil)),
		storetest.ErrorOf(drey.Open(dir, &drey.Options{EncryptionKey: goldenKey})),
		storetest.ErrorOf(drey.Open(dir, &drey.Options{EncryptionKey: goldenKey, ReadOnly: true})),
		storetest.ErrorOf(drey.Salvage(t.Context(), dir, t.TempDir(), &drey.Options{EncryptionKey: goldenKey})),
		drey.Rekey(dir, goldenKey, storetest.OtherKey),
		s.Backup(t.Context(), dir),
		storetest.Restore(s.DB, dump),
	}, drey.ErrVersion)
	storetest.RemoveLock(dir)
	storetest.WantUntouched(t, dir, before)
	s.WantRows("a=1")
}
