package main

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"runtime"
	"slices"
	"time"

	"github.com/dreydb/drey/bench/internal/recordstore"
	"github.com/dreydb/drey/bench/internal/result"
	"github.com/dreydb/drey/bench/internal/store"
	"github.com/dreydb/drey/bench/internal/tablefile"
)

// The test binary is also the children, so they know these stores too. Each is
// Drey with one fault.
func init() {
	for name, spoil := range map[string]func(store.Store) store.Store{
		"flips":   func(s store.Store) store.Store { return flipping{s} },
		"forgets": func(s store.Store) store.Store { return forgetting{s} },
		"skips":   func(s store.Store) store.Store { return skipping{s} },
		"refuses": writing(func() error { return fmt.Errorf("%w: too much", store.ErrRefused) }),
		"fails":   writing(func() error { return errors.New("out of order") }),
		"panics":  writing(func() error { panic("broken") }),
		"hangs":   writing(func() error { time.Sleep(time.Hour); return nil }),
		"bloats": writing(func() error {
			hoard := slices.Repeat([]byte{1}, 400<<20)
			time.Sleep(time.Hour)
			runtime.KeepAlive(hoard)
			return nil
		}),
	} {
		store.Register(store.Kind{Name: name, Role: result.Rival, Expiry: true, Open: func(c store.Config) (store.Store, error) {
			drey, _ := store.Find("drey")
			s, err := drey.Open(c)
			return spoil(s), err
		}})
	}
	sound := tablefile.Kinds()[0]
	tablefile.Register(tablefile.Kind{Store: result.Store{Name: "flips", Role: result.Rival}, Open: func(dir string) (tablefile.Format, error) {
		f, err := sound.Open(dir)
		return flippingTables{f}, err
	}})
	recordstore.Register(recordstore.Kind{Store: result.Store{Name: "flips", Role: result.Rival}, Open: func(dir string) (recordstore.Store, error) {
		drey, _ := recordstore.Find("drey")
		s, err := drey.Open(dir)
		builder, _ := s.(recordstore.Builder)
		return flippingRecords{s, builder}, err
	}})
}

type flippingRecords struct {
	recordstore.Store
	recordstore.Builder
}

func flippedItem(item recordstore.Item, err error) (recordstore.Item, error) {
	item.Price ^= 1
	return item, err
}

func (s flippingRecords) BySKU(sku string) (recordstore.Item, error) {
	return flippedItem(s.Store.BySKU(sku))
}

func (s flippingRecords) BuiltBySKU(sku string) (recordstore.Item, error) {
	return flippedItem(s.Builder.BuiltBySKU(sku))
}

// flipped changes one bit, away from both ends where it can.
func flipped(value []byte) []byte {
	value = bytes.Clone(value)
	value[len(value)/2] ^= 1
	return value
}

type flipping struct{ store.Store }

func (s flipping) Get(key []byte, visit func([]byte)) error {
	return s.Store.Get(key, func(value []byte) { visit(flipped(value)) })
}

func (s flipping) Scan(start []byte, limit int, visit func(key, value []byte)) error {
	return s.Store.Scan(start, limit, func(key, value []byte) { visit(key, flipped(value)) })
}

func (s flipping) Modify(key []byte, change func([]byte) []byte) error {
	return s.Store.(store.Modifier).Modify(key, change)
}

func (s flipping) Stream(rows iter.Seq2[[]byte, []byte]) error {
	return s.Store.(store.Streamer).Stream(rows)
}

func (s flipping) AddChildren(names []string, rows func(int) []store.Op) error {
	return s.Store.(store.Nester).AddChildren(names, rows)
}

func (s flipping) WalkChildren(visit func(child, key, value []byte)) error {
	return s.Store.(store.Nester).WalkChildren(func(child, key, value []byte) { visit(child, key, flipped(value)) })
}

func (s flipping) DeleteParent() error { return s.Store.(store.Nester).DeleteParent() }

type flippingTables struct{ tablefile.Format }

func (f flippingTables) Get(table int, key []byte, visit func([]byte)) error {
	return f.Format.Get(table, key, func(value []byte) { visit(flipped(value)) })
}

// forgetting acknowledges single Puts and deletes, and does neither.
type forgetting struct{ store.Store }

func (forgetting) Put(_, _ []byte) error { return nil }

func (s forgetting) Write(ops []store.Op) error {
	if ops[0].Delete {
		return nil
	}
	return s.Store.Write(ops)
}

// skipping leaves the second row out of a scan that seeks.
type skipping struct{ store.Store }

func (s skipping) Scan(start []byte, limit int, visit func(key, value []byte)) error {
	if start == nil {
		return s.Store.Scan(start, limit, visit)
	}
	row := 0
	return s.Store.Scan(start, limit+1, func(key, value []byte) {
		if row++; row != 2 {
			visit(key, value)
		}
	})
}

type badWriter struct {
	store.Store
	put func() error
}

func writing(put func() error) func(store.Store) store.Store {
	return func(s store.Store) store.Store { return badWriter{s, put} }
}

func (s badWriter) Put(_, _ []byte) error { return s.put() }
