//go:build ignore

// Make writes the archives of this folder. It must be run in a checkout of the
// release that wrote version 1 of the format, as README.md says.
package main

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"time"

	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/compress"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/tree"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

const keyCount = 96

type record struct {
	Value  []byte
	Expiry int64
}

type maker struct {
	random  *rand.Rand
	disk    *faulty.Disk
	config  engine.Config
	store   *engine.Engine
	rows    map[string]record
	archive map[string][]byte
}

func main() {
	if manifest.Version != 1 {
		panic("this code does not write version 1")
	}
	key := bytes.Repeat([]byte{7}, 32)
	write("plain", compress.None, nil)
	write("fast", compress.S2, nil)
	write("best", compress.Zstd, nil)
	write("encrypted", compress.None, key)
	write("encrypted-fast", compress.S2, key)
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func need[T any](value T, err error) T {
	must(err)
	return value
}

// write tries seeds until one gives a store with every feature.
func write(name string, method compress.Method, key []byte) {
	for seed := range uint64(5000) {
		m := &maker{random: rand.New(rand.NewPCG(seed, uint64(len(name)))), disk: faulty.New(faulty.Options{}), rows: map[string]record{}, archive: map[string][]byte{}}
		c := engine.NewConfig(8 << 20)
		c.FS, c.Key, c.Compression, c.Manual, c.FlushAge, c.IdleAge = m.disk, key, method, true, 0, 0
		c.Table = table.Limits{BlockBytes: 512, Rows: 40, TableBytes: 4096, BufferBytes: 4096}
		c.MemtableBytes, c.LargeValueBytes, c.ValueFileBytes, c.StepBytes, c.RideBytes = 12000, 100, 4096, 1024, 400
		c.Now = func() time.Time { return time.UnixMilli(1) }
		m.config = c
		if m.build() {
			must(os.WriteFile(path.Join(os.Args[1], name+".tar.gz"), m.pack(), 0o644))
			return
		}
	}
	panic("no seed suits " + name)
}

func (m *maker) build() bool {
	m.open()
	m.commit(func(txn *engine.Txn) {
		for key := range keyCount {
			m.put(txn, key, 20+m.random.IntN(60)+100*(key%9/8))
		}
	})
	must(m.store.Compact(context.Background()))
	m.churn(10)
	need(m.store.Step())
	must(m.store.Backup(context.Background(), "/backup"))
	m.keep("backup", "/backup")
	m.churn(10)
	for range 1 + m.random.IntN(4) {
		need(m.store.Step())
	}
	m.churn(6)
	must(m.store.Close())
	m.keep("closed", "/store")
	suits := m.hasEveryFeature()
	m.open()
	m.churn(4)
	m.commit(func(txn *engine.Txn) { m.put(txn, 40, 900) })
	m.commit(func(txn *engine.Txn) { m.put(txn, 41, 200) })
	m.keep("killed", "/store")
	must(m.store.Close())
	return suits
}

func (m *maker) open() { m.store = need(engine.Open("/store", m.config)) }

func (m *maker) commit(write func(*engine.Txn)) {
	txn := need(m.store.Begin(engine.Write))
	write(txn)
	must(txn.Commit())
}

func keyName(key int) string {
	return fmt.Sprintf("key/%03d", key) + []string{"", "", "/the/longer/name/of/a/key"}[key%3]
}

func stored(key int) []byte { return append(catalog.Root.Append(nil), keyName(key)...) }

func (m *maker) put(txn *engine.Txn, key, size int) {
	r := record{Expiry: row.Never}
	for len(r.Value) < size {
		r.Value = append(r.Value, []string{"the oak and ", "the elm and ", "an ash tree ", "a nest "}[m.random.IntN(4)]...)
	}
	if m.random.IntN(8) == 0 {
		r.Expiry = 2 + m.random.Int64N(3)
	}
	must(txn.Put(stored(key), r.Value, r.Expiry))
	m.rows[keyName(key)] = r
}

// churn commits a range delete, a delete and so many puts.
func (m *maker) churn(puts int) {
	m.commit(func(txn *engine.Txn) {
		first := m.random.IntN(keyCount - 8)
		must(txn.DeleteRange(row.Span{Start: stored(first), End: stored(first + 6)}))
		must(txn.Delete(stored(first + 7)))
		for _, step := range []int{0, 1, 2, 3, 4, 5, 7} {
			delete(m.rows, keyName(first+step))
		}
		for range puts {
			m.put(txn, m.random.IntN(keyCount), 1+m.random.IntN(130))
		}
	})
}

func (m *maker) keep(name, dir string) {
	disk := m.disk.KillImage()
	for _, file := range need(disk.List(dir)) {
		if file == manifest.Name || files.IsOwn(file) {
			m.archive[path.Join(name, file)] = need(disk.ReadFile(path.Join(dir, file)))
		}
	}
	m.archive[name+".json"] = need(json.Marshal(m.rows))
}

func (m *maker) hasEveryFeature() bool {
	dir := &files.Dir{FS: m.disk.KillImage(), Path: "/store"}
	state, _, err := manifest.Load(dir, m.config.Key)
	must(err)
	listing, _ := tree.List(dir, state.Tree)
	t := listing.Tree()
	narrowed, backedUp := false, 0
	for s := range t.Slices() {
		narrowed = narrowed || s.Share < 1
	}
	for each := range t.Tables() {
		if m.archive["backup/"+each.Name()] != nil {
			backedUp++
		}
	}
	deletes := slices.ContainsFunc(t.Runs, func(r *tree.Run) bool { return len(r.Deletes) > 0 })
	return narrowed && deletes && backedUp >= 2 && len(t.Tables()) <= 6 && len(state.Values) > 1
}

// pack puts the copies of a file side by side, where gzip finds them.
func (m *maker) pack() []byte {
	var out bytes.Buffer
	zipped := need(gzip.NewWriterLevel(&out, gzip.BestCompression))
	w := tar.NewWriter(zipped)
	for _, name := range slices.SortedFunc(maps.Keys(m.archive), func(a, b string) int {
		return cmp.Or(cmp.Compare(path.Base(a), path.Base(b)), cmp.Compare(a, b))
	}) {
		must(w.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(m.archive[name]))}))
		need(w.Write(m.archive[name]))
	}
	must(w.Close())
	must(zipped.Close())
	return out.Bytes()
}
