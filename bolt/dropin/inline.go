package bbolt

// A program that imports only this package can inline a method of package bolt only if
// this package has inlined it too. A cursor whose making is inlined stays on the stack,
// as bbolt's does.
var _ = inlineMethods

func inlineMethods(tx *Tx) {
	c := tx.Bucket(nil).Cursor()
	c.First()
	c.Last()
	c.Seek(nil)
}
