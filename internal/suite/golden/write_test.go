package golden

import (
	"bytes"
	"errors"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/enginetest"
	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/storetest"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

var writeGolden = flag.Bool("write-golden", false, "write the golden stores of a new format version")

func TestWriteGolden(t *testing.T) {
	if !*writeGolden {
		t.Skip("runs only with -write-golden")
	}
	root := goldenDir(manifest.FormatVersion)
	if _, err := os.Stat(root); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("%s exists, and a version's stores never change; raise manifest.FormatVersion first", root)
	}
	for name, g := range goldenStores {
		disk := g.build(t)
		save(t, disk, "/store", filepath.Join(root, name))
		if g.history {
			save(t, disk, "/backup", filepath.Join(root, goldenBackup))
		}
	}
	storetest.Must(t, os.WriteFile(filepath.Join(root, goldenDump), storetest.Dump(t, goldenLongRows.inMemory(t).DB), 0o644))
	wide := goldenLongRows.inMemory(t)
	wide.Tunings = append(wide.Tunings, enginetest.SmallValues)
	wide.Reopen()
	storetest.Must(t, os.WriteFile(filepath.Join(root, goldenWideDump), storetest.Dump(t, wide.DB), 0o644))
}

// save copies a folder of the simulated disk to a real one.
func save(t *testing.T, disk *faulty.Disk, from, to string) {
	storetest.Must(t, os.MkdirAll(to, 0o755))
	for _, file := range storetest.Need(disk.List(from))(t) {
		storetest.Must(t, os.WriteFile(filepath.Join(to, file), storetest.Need(disk.ReadFile(from+"/"+file))(t), 0o644))
	}
}

// build leaves a base, a newer run with tombstones and a range delete, and the
// last commits in a third run or, if killed, in the log.
func (g golden) build(t *testing.T) *faulty.Disk {
	disk := faulty.New(faulty.Options{})
	s := storetest.On(t, disk, g.options, storetest.Manual, func(c *engine.Config) {
		c.Table.BlockBytes, c.LargeValueBytes, c.InlineBytes = g.content.blockBytes, enginetest.LargeValueBytes, 400
		c.MemtableBytes = 64 << 10 // too little for Close to merge the runs
		c.MinPackedBytes = 32 << 10
		if g.history {
			c.Files.PieceBytes = enginetest.PieceBytes // so that an index has several pages
		}
	})
	for i, commit := range g.content.commits {
		if g.carries && i == len(g.content.commits)-1 {
			s.Reopen()
		}
		s.MustUpdate(func(tx drey.Tx) { commit(t, tx) })
		if g.history && i == 0 {
			storetest.Must(t, errors.Join(s.SetHistory(time.Hour), s.Backup(t.Context(), "/backup")))
		}
		if i < 2 {
			s.Reopen()
		}
	}
	if g.history {
		storetest.Must(t, s.Backup(t.Context(), "/backup"))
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
