package recordstore

import (
	"encoding/json"
	"path/filepath"

	"github.com/timshannon/bolthold"
	"go.etcd.io/bbolt"

	"github.com/dreydb/drey/bench/internal/result"
)

func init() {
	const module = "github.com/timshannon/bolthold"
	Register(Kind{
		Store: result.Store{Name: "bolthold", Role: result.Rival, Settings: "defaults, so records are gob"}, Module: module, Secondary: true,
		Open: func(dir string) (Store, error) { return openBolthold(dir, nil) },
	})
	const tuned = "records are JSON; bbolt has NoFreelistSync, hash map freelist, NoStatistics, 1 GiB mapped from the start"
	Register(Kind{
		Store: result.Store{Name: "bolthold-tuned", Role: result.Rival, Settings: tuned}, Module: module,
		Open: func(dir string) (Store, error) {
			return openBolthold(dir, &bolthold.Options{
				Encoder: json.Marshal, Decoder: json.Unmarshal,
				Options: &bbolt.Options{NoFreelistSync: true, FreelistType: bbolt.FreelistMapType, NoStatistics: true, InitialMmapSize: 1 << 30},
			})
		},
	})
}

type boltholdStore struct{ db *bolthold.Store }

func openBolthold(dir string, options *bolthold.Options) (Store, error) {
	db, err := bolthold.Open(filepath.Join(dir, "bolthold.db"), 0o600, options)
	return boltholdStore{db}, err
}

func (s boltholdStore) Insert(items []Item) error {
	return s.db.Bolt().Update(func(tx *bbolt.Tx) error {
		for i := range items {
			if err := s.db.TxInsert(tx, items[i].ID, &items[i]); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s boltholdStore) BySKU(sku string) (item Item, err error) {
	err = s.db.FindOne(&item, bolthold.Where("SKU").Eq(sku).Index("SKU"))
	return item, err
}

func (s boltholdStore) ByOwner(owner string) (items []Item, err error) {
	err = s.db.Find(&items, bolthold.Where("Owner").Eq(owner).Index("Owner"))
	return items, err
}

// Page is spared SortBy, which reads every match. The index is in the order of its encoded
// keys, which is that of the numbers as long as they have the same length.
func (s boltholdStore) Page(from int64, limit int) (page []Item, err error) {
	err = s.db.Find(&page, bolthold.Where("Updated").Ge(from).Index("Updated").Limit(limit))
	return page, err
}

func (s boltholdStore) Close() error { return s.db.Close() }
