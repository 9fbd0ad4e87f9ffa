package engine

import (
	"bytes"
	"encoding/binary"
	"errors"
	"testing"

	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/manifest"
	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/table"
	"github.com/dreydb/drey/internal/tree"
)

const simulatedTables, simulatedTableRows = 10_000, 200_000

// simulatedRow returns the row with the nth 16-byte key. Its value is that key.
func simulatedRow(n uint64) *row.Row {
	key := binary.BigEndian.AppendUint64(append(catalog.Root.Append(nil), "simulate"...), n)
	return &row.Row{Key: key, Payload: key[catalog.Root.Size():]}
}

// simulateStore writes the manifest of a closed store of two billion rows, and
// one of the tables that it names. It returns a row of that table.
func simulateStore(b *testing.B, path string, config Config) *row.Row {
	const present = simulatedTables / 2
	dir, err := files.OpenDir(config.FS, path, config.Files)
	if err != nil {
		b.Fatal(err)
	}
	defer dir.Close()
	dir.LastNumber.Store(present)
	builder := table.NewBuilder(dir, config.Table, 0, false)
	for i := range uint64(simulatedTableRows) {
		r := simulatedRow(present*simulatedTableRows + i)
		if err := builder.Add(r, row.Hash(dir.Seed, r.Key)); err != nil {
			b.Fatal(err)
		}
	}
	built, _, err := builder.Finish()
	if err = errors.Join(err, builder.Sync()); err != nil {
		b.Fatal(err)
	}
	base := new(tree.Run)
	for i := range uint64(simulatedTables) {
		meta := built.Meta
		if i != present {
			meta.Ref = files.Ref{Number: i + 1, ID: seal.NewID()}
		}
		first, last := simulatedRow(i*simulatedTableRows), simulatedRow((i+1)*simulatedTableRows-1)
		span := row.Span{Start: first.Key, End: row.Successor(last.Key)}
		base.Slices = append(base.Slices, tree.Slice{Table: &table.Table{Meta: meta}, Span: span, Share: 1})
	}
	state := &manifest.State{Store: seal.NewID(), LastNumber: simulatedTables, Closed: true, Tree: tree.New(base).Encode()}
	if err := (&manifest.File{Dir: dir}).Save(state); err != nil {
		b.Fatal(err)
	}
	return simulatedRow(present*simulatedTableRows + simulatedTableRows/2)
}

// BenchmarkOpenSimulatedTwoBillionKeys times Open and the first Get, with a warm
// page cache. The store is simulated: its manifest is real, but the folder holds
// only the table that is read, so no background work is started.
func BenchmarkOpenSimulatedTwoBillionKeys(b *testing.B) {
	path, config := b.TempDir(), NewConfig(128<<20)
	config.Manual = true
	want := simulateStore(b, path, config)
	for b.Loop() {
		e, err := Open(path, config)
		if err != nil {
			b.Fatal(err)
		}
		txn, err := e.Begin(Read)
		if err != nil {
			b.Fatal(err)
		}
		err = Run(txn, func(key []byte) error {
			value, err := txn.Get(key)
			if err == nil && !bytes.Equal(value, want.Payload) {
				b.Errorf("got %x, want %x", value, want.Payload)
			}
			return err
		}, want.Key)
		b.StopTimer()
		if err = errors.Join(err, e.Close()); err != nil {
			b.Fatal(err)
		}
		b.StartTimer()
	}
}
