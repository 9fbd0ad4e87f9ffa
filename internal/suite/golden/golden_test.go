package golden

import (
	"bytes"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zeebo/xxh3"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/enginetest"
	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/storetest"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

var writeGolden = flag.Bool("write-golden", false, "write the golden stores of a new format version")

// A golden store was written once by each version of the format, and every
// later version must read it. Like the files, an entry here never changes.
type golden struct {
	options drey.Options
	content goldenContent
	killed  bool
}

var goldenStores = map[string]golden{
	"plain":            {content: goldenRows},
	"compressed":       {content: goldenLongRows, options: drey.Options{Compression: drey.BestCompression}},
	"encrypted":        {content: goldenRows, options: drey.Options{EncryptionKey: goldenKey}},
	"killed":           {content: goldenRows, killed: true},
	"killed-encrypted": {content: goldenLongRows, killed: true, options: drey.Options{EncryptionKey: goldenKey, Compression: drey.FastCompression}},
	"collections":      {content: goldenCollections},
}

// lastGolden is the newest version that has a set. One gets its set when it is final.
const lastGolden = 1

var goldenKey = []byte("the key to Drey's golden stores.")

const goldenDump = "stream.dump" // of goldenLongRows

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
		s := storetest.InMemory(t, drey.Options{})
		storetest.Must(t, storetest.Restore(s.DB, storetest.Need(os.ReadFile(filepath.Join(goldenDir(version), goldenDump)))(t)))
		goldenLongRows.wantSame(t, s, goldenLongRows.inMemory(t))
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
	goldenStores["killed-encrypted"].write(t, dir)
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
	storetest.WantUntouched(t, dir, before)
	s.WantRows("a=1")
}

func TestWriteGolden(t *testing.T) {
	if !*writeGolden {
		t.Skip("runs only with -write-golden")
	}
	root := goldenDir(manifest.FormatVersion)
	if _, err := os.Stat(root); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("%s exists, and a version's stores never change; raise manifest.FormatVersion first", root)
	}
	for name, g := range goldenStores {
		g.write(t, filepath.Join(root, name))
	}
	storetest.Must(t, os.WriteFile(filepath.Join(root, goldenDump), storetest.Dump(t, goldenLongRows.inMemory(t).DB), 0o644))
}

func (g golden) write(t *testing.T, dir string) {
	disk := g.build(t)
	storetest.Must(t, os.MkdirAll(dir, 0o755))
	for _, file := range storetest.Need(disk.List("/store"))(t) {
		storetest.Must(t, os.WriteFile(filepath.Join(dir, file), storetest.Need(disk.ReadFile("/store/"+file))(t), 0o644))
	}
}

// build leaves a base, a newer run with tombstones and a range delete, and the
// last commits in a third run or, if killed, in the log.
func (g golden) build(t *testing.T) *faulty.Disk {
	disk := faulty.New(faulty.Options{})
	s := storetest.On(t, disk, g.options, storetest.Manual, func(c *engine.Config) {
		c.Table.BlockBytes, c.LargeValueBytes, c.InlineBytes = g.content.blockBytes, enginetest.LargeValueBytes, 400
		c.MemtableBytes = 64 << 10 // too little for Close to merge the runs
	})
	for i, commit := range g.content.commits {
		if s.MustUpdate(func(tx drey.Tx) { commit(t, tx) }); i < 2 {
			s.Reopen()
		}
	}
	if !g.killed {
		storetest.Must(t, s.Close())
		return disk.KillImage()
	}
	// The kill comes half way through a commit's record, after its large value.
	var image *faulty.Disk
	disk.SetHook(func(op faulty.Op) error {
		if at := len(bytes.TrimRight(op.Data, "\x00")) / 2; op.Kind == faulty.Write && strings.HasSuffix(op.Path, ".log") && image == nil {
			image = disk.KillImage()
			log := storetest.Need(image.OpenWritable(op.Path))(t)
			storetest.Must(t, errors.Join(storetest.ErrorOf(log.WriteAt(op.Data[:at], op.Offset)), log.Close()))
		}
		return nil
	})
	s.MustUpdate(func(tx drey.Tx) {
		storetest.Must(t, errors.Join(tx.Clear(), tx.Put([]byte("torn"), storetest.Noise(1, 500))))
	})
	disk.SetHook(nil)
	return image
}
