// Package records keeps typed records in a Drey bucket, with indexes.
//
// A table is declared once, and then used in any transaction and bucket:
//
//	var (
//		byEmail = records.NewIndex("email", func(u User) string { return u.Email }).Unique()
//		byGroup = records.NewMultiIndex("group", func(u User) []string { return u.Groups })
//		users   = records.NewAutoTable("users", func(u *User) *int64 { return &u.ID }, byEmail, byGroup)
//	)
//
//	id, err := users.Insert(tx.Root(), User{Email: "ada@example.com"})
//	ada, err := byEmail.Get(tx.Root(), "ada@example.com")
//	admins, next, err := byGroup.Equal("admin").Page(tx.Root(), token, 50)
//
// # Tables
//
// A table is the child bucket of its name. It exists from its first write, and
// reads as empty until then. DeleteBucket and MoveBucket act on all of it, with
// its indexes. Write to it only through this package.
//
// A [Table], an [Index] and a [Query] hold nothing of a store, so any number of
// goroutines may use them. Records that are returned are the caller's to keep.
// A write that is refused changes nothing, and the transaction may go on.
//
// # Keys
//
// A key is a string, a slice or an array of bytes, an integer, a float, a boolean
// or a [time.Time], or a [Pair] or a [Desc] of keys. Keys sort as package tuple has
// them. A record's key, and each of its keys in an index, may take 2,048 bytes in
// that form, and a longer one gives [drey.ErrKeySize].
//
// The functions that give keys must depend on nothing but the record. A record
// is refused if its keys would be different once it is read back, as with a field
// that the codec leaves out, or a string that is not UTF-8 under JSON.
//
// # Changing the indexes
//
// The store remembers a table's indexes. Call [Table.Build] when the program
// starts, to build those that are new or changed. An index that the store has and
// the program does not declare makes writes fail, until [Table.DropIndex].
package records
