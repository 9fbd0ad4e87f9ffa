package drey

// Version returns the version of the last commit in the transaction's snapshot. It
// is 0 in a store that has had none, and once the transaction has ended.
//
// Each commit that writes has a greater version than the one before, though not
// always the next number. Versions survive reopening and backups. One is used again
// only if its commit was not durable, and a crash has taken that back.
func (tx Tx) Version() uint64 {
	txn, err := tx.live()
	if err != nil {
		return 0
	}
	return txn.Version()
}
