package golden

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/compress"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/enginetest"
	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/storetest"
	"github.com/dreydb/drey/internal/vfs"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

func asBefore(v storetest.Version1) drey.Options {
	options := v.Options()
	options.Compression = compress.AsBeforeOption
	return options
}

func TestAsBeforeFindsTheSettingOfVersion1(t *testing.T) {
	ways := map[string]func(t *testing.T, v storetest.Version1, dir string) string{
		"as it lies": func(_ *testing.T, _ storetest.Version1, dir string) string { return dir },
		"rekeyed": func(t *testing.T, v storetest.Version1, dir string) string {
			if v.Key != nil {
				storetest.Must(t, drey.Rekey(dir, v.Key, storetest.OtherKey))
				storetest.Must(t, drey.Rekey(dir, storetest.OtherKey, v.Key))
			}
			return dir
		},
		"backed up": func(t *testing.T, v storetest.Version1, dir string) string {
			to, options := t.TempDir(), v.Options()
			options.ReadOnly, options.Compression = true, drey.NoCompression
			storetest.Must(t, openOld(t, v, dir, options).Backup(t.Context(), to))
			return to
		},
		"salvaged": func(t *testing.T, v storetest.Version1, dir string) string {
			to, options := t.TempDir(), asBefore(v)
			storetest.WantEqual(t, "losses", len(storetest.Need(drey.Salvage(t.Context(), dir, to, &options))(t)), 0)
			return to
		},
	}
	for name, prepare := range ways {
		t.Run(name, func(t *testing.T) {
			storetest.ForVersion1(t, func(t *testing.T, v storetest.Version1) {
				s := openOld(t, v, prepare(t, v, v.Unpack(t)), asBefore(v))
				s.MustCompact()
				s.wantConverted(v.Compression)
			}, enginetest.Killed)
		})
	}
}

// A wrong guess is recorded by the next write, and so is never put right.
func TestNoFailedReadHidesTheSettingOfVersion1(t *testing.T) {
	storetest.ForVersion1(t, func(t *testing.T, v storetest.Version1) {
		for step, reached := 1, true; reached; step++ {
			disk, options := faulty.New(faulty.Options{}), asBefore(v)
			storetest.Must(t, disk.MakeDir("/store"))
			for name, data := range v.Files[v.Stage] {
				storetest.Must(t, disk.WriteFile(filepath.Join("/store", name), data))
			}
			last := disk.Steps() + step
			disk.FailFrom(last, vfs.ErrShortage)
			db, err := storetest.OpenTuned("/store", &options, func(c *engine.Config) { c.FS, c.Manual = disk, true })
			reached = disk.Steps() >= last
			disk.Heal()
			if errors.Is(err, vfs.ErrShortage) {
				storetest.WantEqual(t, "files left open", disk.Usage().OpenFiles+disk.Usage().Mappings, 0)
				continue
			}
			storetest.Must(t, err)
			storetest.Must(t, errors.Join(db.Put([]byte("a"), nil), db.Close()))
			dir := storetest.Need(files.OpenDir(disk, "/store", files.Limits{}))(t)
			storetest.WantEqual(t, "the setting", storetest.Need((&manifest.File{Dir: dir, Key: v.Key}).Load())(t).Compression, v.Compression)
		}
	}, enginetest.Closed)
}

func TestNoDamagedTableHidesTheSettingOfVersion1(t *testing.T) {
	storetest.ForVersion1(t, func(t *testing.T, v storetest.Version1) {
		for name := range v.Files[v.Stage] {
			if filepath.Ext(name) != ".table" {
				continue
			}
			from, to, options := v.Unpack(t), t.TempDir(), asBefore(v)
			storetest.Must(t, os.Truncate(filepath.Join(from, name), 10))
			storetest.Need(drey.Salvage(t.Context(), from, to, &options))(t)
			setting, _, _ := openOld(t, v, to, options).recorded()
			storetest.WantEqual(t, "the setting without "+name, setting, v.Compression)
		}
	}, enginetest.Closed)
}
