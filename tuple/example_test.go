package tuple_test

import (
	"fmt"
	"log"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/tuple"
)

// This lists one player's scores, best first.
func Example() {
	db, err := drey.Open("", &drey.Options{InMemory: true})
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()

	err = db.Update(func(tx drey.Tx) error {
		for player, scores := range map[string][]int{"ada": {9, 120, -3}, "adam": {50}} {
			for _, score := range scores {
				if err := tx.Put(tuple.AppendDesc(tuple.Append(nil, player), score), nil); err != nil {
					return err
				}
			}
		}
		ada := tuple.Append(nil, "ada")
		for key := range tx.Keys(tuple.Range(ada)) {
			score, _, err := tuple.Cut[int](key[len(ada):])
			if err != nil {
				return err
			}
			fmt.Println(score, "in", tuple.Format(key))
		}
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// 120 in ("ada", desc 120)
	// 9 in ("ada", desc 9)
	// -3 in ("ada", desc -3)
}
