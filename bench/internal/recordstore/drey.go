package recordstore

import (
	"context"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/bench/internal/result"
	"github.com/dreydb/drey/records"
)

func init() {
	const module = "github.com/dreydb/drey"
	Register(Kind{
		Store: result.Store{Name: "drey", Role: result.Subject, Settings: "defaults, so records are JSON"}, Module: module,
		Open: func(dir string) (Store, error) { return openDrey(dir) },
	})
	Register(Kind{
		Store: result.Store{Name: "drey-binary", Role: result.Variant, Settings: "a binary Codec written for the record"}, Module: module,
		Open: func(dir string) (Store, error) {
			return openDrey(dir, records.Codec[Item]{Encode: encodeItem, Decode: decodeItem})
		},
	})
}

type dreyStore struct {
	db             *drey.DB
	items          *records.Table[int64, Item]
	bySKU, byOwner *records.Index[string, Item]
	byUpdated      *records.Index[int64, Item]

	// These are one other table, as a program declares it before and after it adds an index.
	unindexed, indexed *records.Table[int64, Item]
	added              *records.Index[string, Item]
}

func openDrey(dir string, options ...records.Option[Item]) (Store, error) {
	db, err := drey.Open(dir, nil)
	if err != nil {
		return nil, err
	}
	id, sku := func(item Item) int64 { return item.ID }, func(item Item) string { return item.SKU }
	s := &dreyStore{
		db:        db,
		bySKU:     records.NewIndex("sku", sku).Unique(),
		byOwner:   records.NewIndex("owner", func(item Item) string { return item.Owner }),
		byUpdated: records.NewIndex("updated", func(item Item) int64 { return item.Updated }),
		added:     records.NewIndex("sku", sku).Unique(),
	}
	s.items = records.NewTable("items", id, append(options, s.bySKU, s.byOwner, s.byUpdated)...)
	s.unindexed = records.NewTable("grown", id, options...)
	s.indexed = records.NewTable("grown", id, append(options, s.added)...)
	return s, nil
}

func (s *dreyStore) insert(table *records.Table[int64, Item], items ...Item) error {
	return s.db.Update(func(tx drey.Tx) error {
		for _, item := range items {
			if _, err := table.Insert(tx.Root(), item); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *dreyStore) get(index *records.Index[string, Item], sku string) (item Item, err error) {
	err = s.db.View(func(tx drey.Tx) error {
		item, err = index.Get(tx.Root(), sku)
		return err
	})
	return item, err
}

func (s *dreyStore) Insert(items []Item) error      { return s.insert(s.items, items...) }
func (s *dreyStore) BySKU(sku string) (Item, error) { return s.get(s.bySKU, sku) }

func (s *dreyStore) ByOwner(owner string) (items []Item, err error) {
	err = s.db.View(func(tx drey.Tx) error {
		for item, err := range s.byOwner.Equal(owner).All(tx.Root()) {
			if err != nil {
				return err
			}
			items = append(items, item)
		}
		return nil
	})
	return items, err
}

func (s *dreyStore) Page(from int64, limit int) (page []Item, err error) {
	err = s.db.View(func(tx drey.Tx) error {
		page, _, err = s.byUpdated.From(from).Page(tx.Root(), "", limit)
		return err
	})
	return page, err
}

func (s *dreyStore) InsertUnindexed(items []Item) error  { return s.insert(s.unindexed, items...) }
func (s *dreyStore) BuildSKU(ctx context.Context) error  { return s.indexed.Build(ctx, s.db) }
func (s *dreyStore) InsertBeside(item Item) error        { return s.insert(s.indexed, item) }
func (s *dreyStore) BuiltBySKU(sku string) (Item, error) { return s.get(s.added, sku) }

func (s *dreyStore) Close() error { return s.db.Close() }
