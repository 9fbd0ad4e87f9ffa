package backup

import (
	"strings"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/compress"
	"github.com/dreydb/drey/internal/enginetest"
	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/storetest"
	"github.com/dreydb/drey/internal/tree"
	"github.com/dreydb/drey/internal/vfs"
)

// dictionaries returns the middle of each copy of a table's dictionary. The first
// starts the file, and the other is the last of the blocks.
func (c salvageCase) dictionaries(name string) (spare, main int) {
	dir := storetest.Need(files.OpenDir(vfs.Disk, c.folder(), files.Limits{}))(c)
	defer dir.Close()
	state := storetest.Need((&manifest.File{Dir: dir, Key: c.opts.EncryptionKey}).Load())(c)
	dir.Key = state.DataKey
	listing, _ := tree.List(dir, state.Tree)
	for each := range listing.Tree().Tables() {
		if each.Name() != name || each.DictionaryBytes == 0 {
			continue
		}
		// Only its seal tells where an encrypted copy lies.
		r, size := dir.NewReader(each.Ref, files.Table), int(each.DictionaryBytes)
		defer r.Close()
		for at := size; at+size <= len(c.files[name]); at++ {
			stored, ok := r.Open([]byte(c.files[name][at:at+size]), int64(at))
			if ok && strings.HasPrefix(string(stored), string(each.Dictionary[:])) {
				return size / 2, at + size/2
			}
		}
	}
	c.Fatalf("%s does not have two copies of a dictionary", name)
	return 0, 0
}

func TestDamageToADictionaryInAMixedStore(t *testing.T) {
	storetest.ForVersion1(t, func(t *testing.T, v storetest.Version1) {
		if v.Compression == compress.None {
			return
		}
		c, name := newMixedCase(t, v)
		spare, main := c.dictionaries(name)
		for _, at := range []int{spare, main} {
			one := c.with(name, salvageFlip(at))
			storetest.WantError(t, one.checkError(), drey.ErrCorrupt)
			storetest.WantMention(t, one.checkError(), name)
			one.wantDamage("")
			db := backupOpen(t, one.folder(), c.opts, packSmallTables)
			storetest.WantEqual(t, "places that differ with one copy", len(backupRead(t, db).Differences(c.want)), 0)
			storetest.WantError(t, db.Backup(t.Context(), t.TempDir()), drey.ErrCorrupt)
			storetest.Must(t, db.Compact(t.Context()))
			backupWantState(t, db, c.want)
		}

		both := c.with(name, salvageFlip(spare)).with(name, salvageFlip(main))
		_, got := both.salvage()
		storetest.WantAtLeast(t, "places that differ with no copy", len(got.Differences(c.want)), 1)
		db := backupOpen(t, both.folder(), c.opts, packSmallTables)
		// This is the last key, so the newest table has it.
		storetest.WantAllErrors(t, []error{
			storetest.ErrorOf(db.Get([]byte("key/174"))), db.Check(t.Context()), db.Compact(t.Context()),
		}, drey.ErrCorrupt)
	}, enginetest.Closed)
}
