package compression

import (
	"math/rand/v2"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/dictionary"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/storetest"
	"github.com/dreydb/drey/internal/texttest"
	"github.com/dreydb/drey/internal/tree"
	"github.com/dreydb/drey/internal/vfs"
)

// dictionariesOf returns those that the store's tables are packed with.
func dictionariesOf(s *storetest.Store, disk vfs.FS) map[dictionary.ID]bool {
	dir := storetest.Need(files.OpenDir(disk, s.Dir, files.Limits{}))(s.T)
	defer dir.Close()
	listing, _ := tree.List(dir, storetest.Need((&manifest.File{Dir: dir}).Load())(s.T).Tree)
	used := map[dictionary.ID]bool{}
	for each := range listing.Tree().Tables() {
		if each.DictionaryBytes > 0 {
			used[each.Dictionary] = true
		}
	}
	return used
}

const textRows = 2000

// putTexts writes every so many rows, from the first.
func putTexts(s *storetest.Store, words texttest.Language, first, stride int) {
	s.MustUpdate(func(tx drey.Tx) {
		for i := first; i < textRows; i += stride {
			storetest.Must(s.T, tx.Put(storetest.Numbered(i), words.Text(rand.New(rand.NewPCG(uint64(i), 0)), 200)))
		}
	})
}

func TestTheStepsOfAMergeShareOneDictionary(t *testing.T) {
	disk := vfs.NewMemory()
	s := storetest.On(t, disk, drey.Options{}, storetest.Manual, func(c *engine.Config) {
		c.MemtableBytes, c.Table.TableBytes, c.StepBytes, c.Crew = 64<<10, 100<<10, 100<<10, nil
		c.MinPackedBytes = 512 << 10
	})
	putTexts(s, language, 0, 1)
	s.MustCompact()
	s.Options.Compression = drey.FastCompression
	s.Reopen()
	s.MustCompact()
	storetest.WantAtMost(t, "the least number of steps", 4, s.Stats().Merges)
	storetest.WantEqual(t, "dictionaries", len(dictionariesOf(s, disk)), 1)
}

func TestDataThatChangesLittleByLittleGetsANewDictionary(t *testing.T) {
	const changes = 25
	other, disk := texttest.New(2, 300), vfs.NewMemory()
	s := storetest.On(t, disk, drey.Options{Compression: drey.FastCompression}, storetest.Manual)
	putTexts(s, language, 0, 1)
	s.MustCompact()
	before := s.FileBytes(".table")
	for i := range changes {
		putTexts(s, other, i, changes)
		s.MustCompact()
	}
	storetest.WantAtMost(t, "the size of the tables", s.FileBytes(".table"), before*5/4)
}
