package golden

import (
	"bytes"
	"encoding/binary"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/compress"
	"github.com/dreydb/drey/internal/enginetest"
	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/storetest"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/tree"
	"github.com/dreydb/drey/internal/vfs"
)

var everyStage = []enginetest.Stage{enginetest.Backup, enginetest.Closed, enginetest.Killed}

// oldStore is an open store that version 1 began, and the rows that it must hold.
type oldStore struct {
	*storetest.Store
	t    *testing.T
	rows map[string]enginetest.Record
}

func openOld(t *testing.T, v storetest.Version1, dir string, options drey.Options) oldStore {
	return oldStore{storetest.In(t, dir, options, enginetest.Tiny), t, maps.Clone(v.Rows[v.Stage])}
}

// wantWhole reads the store in every way.
func (s oldStore) wantWhole() {
	s.t.Helper()
	storetest.Must(s.t, s.Check(s.t.Context()))
	live := maps.Clone(s.rows)
	maps.DeleteFunc(live, func(_ string, r enginetest.Record) bool { return r.Expiry <= s.Options.Now().UnixMilli() })
	keys := slices.Sorted(maps.Keys(live))
	s.MustView(func(tx drey.Tx) {
		var forward, backward []string
		for key, value := range tx.Scan(storetest.All) {
			forward = append(forward, string(key))
			storetest.WantEqual(s.t, string(key), string(value), string(live[string(key)].Value))
		}
		for key := range tx.Backward(storetest.All) {
			backward = append(backward, string(key))
		}
		slices.Reverse(backward)
		storetest.WantEqual(s.t, "both scans have every key", slices.Equal(forward, keys) && slices.Equal(backward, keys), true)
		for i, key := range keys {
			storetest.WantValue(s.t, tx, key, string(live[key].Value))
			if expiry := live[key].Expiry; expiry != row.Never {
				storetest.WantEqual(s.t, "the expiry of "+key, storetest.Need(tx.Expiry([]byte(key)))(s.t).UnixMilli(), expiry)
			}
			end := min(i+17, len(keys)-1)
			s.wantExtent(tx, drey.Range{Start: []byte(key)}, len(keys)-i)
			s.wantExtent(tx, storetest.Between(key, keys[end]), end-i)
		}
	})
}

func (s oldStore) wantExtent(tx drey.Tx, r drey.Range, keys int) {
	s.t.Helper()
	what := " from " + string(r.Start) + " to " + string(r.End)
	storetest.WantEqual(s.t, "the count"+what, storetest.Need(tx.Count(r))(s.t), int64(keys))
	estimate := storetest.Need(tx.Estimate(r))(s.t).Keys
	storetest.WantAtLeast(s.t, "twice the estimate"+what, 2*estimate, int64(keys))
	storetest.WantAtMost(s.t, "the estimate"+what, estimate, 2*int64(keys))
}

// amend overwrites, deletes and adds keys among the old ones.
func (s oldStore) amend() {
	s.MustUpdate(func(tx drey.Tx) {
		for i, key := range slices.Sorted(maps.Keys(s.rows))[10:40] {
			if i%3 == 0 {
				storetest.Must(s.t, tx.Delete([]byte(key)))
				delete(s.rows, key)
				continue
			}
			key += []string{"", "+"}[i%2]
			s.rows[key] = enginetest.Record{Value: goldenText(i, 5*i), Expiry: row.Never}
			storetest.Must(s.t, tx.Put([]byte(key), s.rows[key].Value))
		}
	})
}

// recorded returns what the manifest says: the setting, and the tables of each version.
func (s oldStore) recorded() (setting compress.Method, old, current []*table.Table) {
	dir := storetest.Need(files.OpenDir(vfs.Disk, s.Dir, files.Limits{}))(s.t)
	defer dir.Close()
	state := storetest.Need((&manifest.File{Dir: dir, Key: s.Options.EncryptionKey}).Load())(s.t)
	listing, ok := tree.List(dir, state.Tree)
	storetest.WantEqual(s.t, "the tree is well formed", ok, true)
	for each := range listing.Tree().Tables() {
		if each.Old {
			old = append(old, each)
		} else {
			current = append(current, each)
		}
	}
	return state.Compression, old, current
}

func (s oldStore) wantConverted(want compress.Method) {
	s.t.Helper()
	setting, old, current := s.recorded()
	storetest.WantEqual(s.t, "the store's setting", setting, want)
	storetest.WantEqual(s.t, "tables of version 1", len(old), 0)
	for _, each := range current {
		storetest.WantEqual(s.t, "the setting of "+each.Name(), each.Compression, want)
	}
	s.wantWhole()
}

func formatVersionOf(t *testing.T, dir string) int {
	return int(binary.LittleEndian.Uint32(storetest.Need(os.ReadFile(filepath.Join(dir, manifest.Name)))(t)[8:]))
}

// The store has merges to do, rows that lapse and another setting, all of which Close must leave.
func TestVersion1IsUntouchedUntilItIsWritten(t *testing.T) {
	storetest.ForVersion1(t, func(t *testing.T, v storetest.Version1) {
		dir := v.Unpack(t)
		before := storetest.Fingerprint(t, dir)
		for _, readOnly := range []bool{true, v.Stage == enginetest.Killed} {
			options := v.Options()
			options.ReadOnly, options.Preload = readOnly, readOnly
			options.Compression = drey.BestCompression
			if !readOnly {
				options.Now = func() time.Time { return time.UnixMilli(3) }
			}
			s := openOld(t, v, dir, options)
			if !readOnly {
				storetest.Must(t, s.Sync())
			}
			s.wantWhole()
			storetest.Dump(t, s.DB)
			storetest.Must(t, s.Checkpoint(t.TempDir()))
			storetest.Must(t, s.Close())
			if !readOnly {
				storetest.RemoveLock(dir)
			}
			storetest.WantUntouched(t, dir, before)
		}
	}, everyStage...)
}

func TestVersion1TablesLiveBesideNewOnes(t *testing.T) {
	storetest.ForVersion1(t, func(t *testing.T, v storetest.Version1) {
		s := openOld(t, v, v.Unpack(t), v.Options())
		for name, data := range v.Files[v.Stage] {
			if filepath.Ext(name) == ".table" {
				storetest.WantEqual(t, "Open has kept "+name, bytes.Equal(s.ReadFile(filepath.Join(s.Dir, name)), data), true)
			}
		}
		s.amend()
		storetest.WantEqual(t, "the version after a commit", formatVersionOf(t, s.Dir), manifest.FormatVersion)
		s.wantWhole()
		mixed := 0
		for worked := true; worked; {
			worked = storetest.Need(s.Step())(t)
			s.wantWhole()
			_, old, current := s.recorded()
			mixed += min(len(old), len(current))
		}
		storetest.WantAtLeast(t, "steps with tables of both versions", mixed, 1)
		s.Reopen()
		s.wantWhole()
	}, everyStage...)
}

func TestCompactLeavesNoTableOfVersion1(t *testing.T) {
	storetest.ForVersion1(t, func(t *testing.T, v storetest.Version1) {
		for _, setting := range []drey.Compression{drey.NoCompression, drey.FastCompression, drey.BestCompression} {
			options := v.Options()
			options.Compression = setting
			s := openOld(t, v, v.Unpack(t), options)
			s.MustCompact()
			s.wantConverted(compress.Method(setting))
			_, _, tables := s.recorded()
			storetest.WantEqual(t, "there is a dictionary", tables[0].DictionaryBytes > 0, setting != drey.NoCompression)
		}
	}, enginetest.Backup, enginetest.Killed)
}
