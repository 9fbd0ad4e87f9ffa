// Package recordstore puts stores of typed, indexed records behind one interface.
package recordstore

import (
	"cmp"
	"context"
	"slices"

	"github.com/dreydb/drey/bench/internal/result"
)

// Item is the record. Its key is ID. Every store has a unique index of SKU, and others
// of Owner and of Updated. The tags are how bolthold is told so.
type Item struct {
	ID      int64
	SKU     string `boltholdUnique:"SKU"`
	Owner   string `boltholdIndex:"Owner"`
	Updated int64  `boltholdIndex:"Updated"`
	Summary string
	Price   int64
	InStock bool
}

// Store is one table of items. Each method is one whole transaction, and what it returns
// is the caller's to keep.
type Store interface {
	// Insert is synced, and fails if an ID or a SKU is taken.
	Insert(items []Item) error
	// BySKU fails if there is no such item.
	BySKU(sku string) (Item, error)
	// ByOwner returns all of an owner's items, in any order.
	ByOwner(owner string) ([]Item, error)
	// Page returns up to limit items in the order of Updated, from the given value of that.
	Page(from int64, limit int) ([]Item, error)
	Close() error
}

// Builder is a store that can gain an index while others write.
type Builder interface {
	// InsertUnindexed fills a new table that has no index.
	InsertUnindexed(items []Item) error
	// BuildSKU gives that table the index of SKU.
	BuildSKU(ctx context.Context) error
	// InsertBeside inserts into that table while BuildSKU runs, or after.
	InsertBeside(item Item) error
	// BuiltBySKU is BySKU for that table.
	BuiltBySKU(sku string) (Item, error)
}

// Kind is a store with one choice of settings.
type Kind struct {
	result.Store
	Module string
	// Secondary is set for a store's other settings, which a brief run measures once.
	Secondary bool
	Open      func(dir string) (Store, error)
}

var kinds []Kind

// Register adds a kind. Call it from init.
func Register(k Kind) {
	kinds = append(kinds, k)
	slices.SortFunc(kinds, func(a, b Kind) int { return cmp.Or(a.Role.Compare(b.Role), cmp.Compare(a.Name, b.Name)) })
}

// Kinds returns every kind, in the order of their columns.
func Kinds() []Kind { return slices.Clone(kinds) }

// Find returns the kind of that name.
func Find(name string) (Kind, bool) {
	i := slices.IndexFunc(kinds, func(k Kind) bool { return k.Name == name })
	if i < 0 {
		return Kind{}, false
	}
	return kinds[i], true
}
