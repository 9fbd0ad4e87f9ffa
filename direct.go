package drey

import "github.com/dreydb/drey/internal/direct"

func init() {
	direct.Set(func(b Bucket) direct.Bucket { return direct.NewBucket(b.tx.txn, b.tx.generation, b.number) })
}
