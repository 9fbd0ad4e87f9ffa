// Package nutsdb declares the names of github.com/nutsdb/nutsdb that
// docs/migrating.md uses. The code there is compiled against it, so a change in
// NutsDB itself goes unnoticed.
package nutsdb

var ErrKeyNotFound error

type Tx struct{ methods }

type methods interface {
	Get(bucket string, key []byte) ([]byte, error)
	GetKeys(bucket string) ([][]byte, error)
	GetTTL(bucket string, key []byte) (int64, error)
}
