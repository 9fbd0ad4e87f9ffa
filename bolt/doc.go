// Package bolt is the API of bbolt 1.5, on Drey. A program that reaches its database
// only through that API switches by changing
//
//	import bolt "go.etcd.io/bbolt"
//
// to
//
//	import "github.com/dreydb/drey/bolt"
//
// Its buckets are Drey's own, so the drey command and package drey see the same
// data. Whatever tunes or describes bbolt's pages is accepted and has no effect.
//
// # The path is a folder
//
// [Open] makes a folder where bbolt would make a file, so use [Rename] and [Remove]
// in place of [os.Rename] and [os.Remove]. A file that bbolt wrote must first be
// converted with drey-migrate.
//
// # Failed reads
//
// [Bucket.Get] and a [Cursor] cannot return an error, so damage looks to them
// like a missing key. It sticks to the transaction, which cannot commit:
// [DB.View], [DB.Update], [Tx.Commit] and [Tx.Rollback] return it. Since few
// programs look at the result of Rollback, a failure that comes out there also
// stops the database. Until it is reopened only View works, and [DB.Close]
// returns the failure.
package bolt
