package model

import (
	"bytes"
	"path"

	"github.com/dreydb/drey/internal/compress"
	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/storetest"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/tree"
)

// noteStoredForms looks into the tables of the closed store, to show that the runs
// reach every form in which a row can be stored.
func (m *machine) noteStoredForms() {
	if m.Options.EncryptionKey != nil {
		return
	}
	dir := storetest.Need(files.OpenDir(m.disk, m.Dir, files.Limits{Descriptors: 1, CacheBytes: 1 << 20}))(m.T)
	defer dir.Close()
	listing, ok := tree.List(dir, storetest.Need((&manifest.File{Dir: dir}).Load())(m.T).Tree)
	storetest.WantEqual(m.T, "the tree is well formed", ok, true)
	settings := map[compress.Method]bool{}
	for _, each := range listing.Tree().SortedTables() {
		if !settings[each.Compression] {
			m.noteFormsIn(each)
		}
		settings[each.Compression] = true
	}
	if len(settings) > 1 {
		m.reached["two settings side by side"]++
	}
}

func (m *machine) noteFormsIn(t *table.Table) {
	defer t.Close()
	file := m.ReadFile(path.Join(m.Dir, t.Name()))
	var it table.Iterator
	var previous []byte
	it.Reset(t, table.Lazy)
	for r := it.SeekGE(nil); r != nil; r = it.Next() {
		switch {
		case !bytes.Contains(file, r.Key[row.SharedPrefix(previous, r.Key):]):
			m.reached["packed key"]++
		case t.DictionaryBytes == 0 && !bytes.Contains(file, r.Key):
			m.reached["shared prefix"]++
		}
		if r.Kind.IsPacked() {
			m.reached["packed value"]++
		}
		previous = r.Key
	}
	storetest.Must(m.T, it.Err())
}
