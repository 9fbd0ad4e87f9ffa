package drey

// Count returns how many keys are in r. Child buckets do not count.
//
// In a settled store it reads only the two ends of the range. Until then it also
// looks up each recent write, or passes over all the keys if those are many.
func (b Bucket) Count(r Range) (int64, error) {
	txn, err := b.reader()
	if err != nil {
		return 0, err
	}
	return txn.Count(r.span(txn, b.number))
}

// Extent is an amount of data.
type Extent struct {
	// Keys counts keys. Bytes is their size and that of their values, before compression.
	Keys, Bytes int64
}

// Estimate returns about how much is in r, in a time that does not grow with it.
//
// It is within a tenth in a settled store that holds no lapsed key and no table of
// format version 1, and otherwise within a factor of two. It may be further off while
// over nine tenths of the rows in r are dead and not yet merged away. Bytes may while
// a few values hold most of it, or large ones that version 1 compressed. An
// [Optimistic] transaction does not count it as a read.
func (b Bucket) Estimate(r Range) (Extent, error) {
	txn, err := b.reader()
	if err != nil {
		return Extent{}, err
	}
	totals, err := txn.Estimate(r.span(txn, b.number))
	if err != nil {
		return Extent{}, err
	}
	// The engine's keys start with their bucket's number.
	return Extent{Keys: totals.Keys, Bytes: max(totals.Bytes-totals.Keys*int64(b.number.Size()), totals.Keys)}, nil
}
