package replica

import (
	"iter"
	"math/rand/v2"

	"github.com/dreydb/drey/server/internal/peerpb"
)

// Level is the highest level of the log that this dreyd can apply. A release that adds
// a kind of entry, or changes what one does, raises it. Such an entry may be proposed
// only once [State.Level] has reached its level.
const Level = 1

// PieceBytes is the most of a transaction that one entry holds. Raft batches
// entries by number, so this is what bounds its messages and its memory.
const PieceBytes = 1 << 20

// Entries yields the entries that carry an encoded transaction, without their
// times. The outcome of the last is that of the transaction.
func Entries(txn []byte) iter.Seq[*peerpb.Entry] {
	return func(yield func(*peerpb.Entry) bool) {
		if len(txn) <= PieceBytes {
			yield(&peerpb.Entry{Kind: &peerpb.Entry_Txn{Txn: txn}})
			return
		}
		upload := rand.Uint64()
		for number, rest := uint32(0), txn; len(rest) > 0; number++ {
			piece := &peerpb.Piece{Upload: upload, Number: number, Last: len(rest) <= PieceBytes, Data: rest[:min(len(rest), PieceBytes)]}
			if !yield(&peerpb.Entry{Kind: &peerpb.Entry_Piece{Piece: piece}}) {
				return
			}
			rest = rest[len(piece.Data):]
		}
	}
}
