// Package bbolt is [github.com/dreydb/drey/bolt] under bbolt's import path. With
//
//	replace go.etcd.io/bbolt => /path/to/drey/bolt/dropin
//
// in its go.mod, a program and all the libraries that it uses run on Drey.
package bbolt

import (
	"cmp"
	"os"

	"github.com/dreydb/drey/bolt"
)

// The types.
type (
	Bucket          = bolt.Bucket
	BucketStats     = bolt.BucketStats
	BucketStructure = bolt.BucketStructure
	CheckOption     = bolt.CheckOption
	Cursor          = bolt.Cursor
	DB              = bolt.DB
	DefaultLogger   = bolt.DefaultLogger
	FreelistType    = bolt.FreelistType
	Info            = bolt.Info
	KVStringer      = bolt.KVStringer
	Logger          = bolt.Logger
	Options         = bolt.Options
	Stats           = bolt.Stats
	Tx              = bolt.Tx
	TxStats         = bolt.TxStats
)

// The constants.
const (
	DefaultFillPercent = bolt.DefaultFillPercent
	FreelistArrayType  = bolt.FreelistArrayType
	FreelistMapType    = bolt.FreelistMapType
	MaxKeySize         = bolt.MaxKeySize
	MaxValueSize       = bolt.MaxValueSize
)

// The errors.
var (
	ErrBucketExists       = bolt.ErrBucketExists
	ErrBucketNameRequired = bolt.ErrBucketNameRequired
	ErrBucketNotFound     = bolt.ErrBucketNotFound
	ErrChecksum           = bolt.ErrChecksum
	ErrDatabaseNotOpen    = bolt.ErrDatabaseNotOpen
	ErrDatabaseReadOnly   = bolt.ErrDatabaseReadOnly
	ErrFreePagesNotLoaded = bolt.ErrFreePagesNotLoaded
	ErrIncompatibleValue  = bolt.ErrIncompatibleValue
	ErrInvalid            = bolt.ErrInvalid
	ErrInvalidMapping     = bolt.ErrInvalidMapping
	ErrKeyRequired        = bolt.ErrKeyRequired
	ErrKeyTooLarge        = bolt.ErrKeyTooLarge
	ErrTimeout            = bolt.ErrTimeout
	ErrTxClosed           = bolt.ErrTxClosed
	ErrTxNotWritable      = bolt.ErrTxNotWritable
	ErrValueTooLarge      = bolt.ErrValueTooLarge
	ErrVersionMismatch    = bolt.ErrVersionMismatch
)

// DefaultOptions stands in for nil in [Open].
var DefaultOptions = bolt.DefaultOptions

// Open is [bolt.Open].
func Open(path string, mode os.FileMode, options *Options) (*DB, error) {
	return bolt.Open(path, mode, cmp.Or(options, DefaultOptions))
}

// Rename is [bolt.Rename].
func Rename(oldpath, newpath string) error { return bolt.Rename(oldpath, newpath) }

// Remove is [bolt.Remove].
func Remove(path string) error { return bolt.Remove(path) }

// Compact is [bolt.Compact].
func Compact(dst, src *DB, txMaxSize int64) error { return bolt.Compact(dst, src, txMaxSize) }

// HexKVStringer is [bolt.HexKVStringer].
func HexKVStringer() KVStringer { return bolt.HexKVStringer() }

// WithKVStringer is [bolt.WithKVStringer].
func WithKVStringer(stringer KVStringer) CheckOption { return bolt.WithKVStringer(stringer) }

// WithPageId is [bolt.WithPageId].
func WithPageId(id uint64) CheckOption { return bolt.WithPageId(id) } //nolint:revive // bbolt's spelling
