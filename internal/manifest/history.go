package manifest

import (
	"time"

	"github.com/dreydb/drey/internal/wire"
)

// History is a store's setting for history. It is here and not in a row so that a store
// without any reads nothing to find that out.
type History struct {
	// Period is how long each commit is kept, or 0.
	Period time.Duration
	// Since is the store's version when it got a period. Earlier commits may have holes.
	Since uint64
	// HasRows is set while the store may have rows of history.
	HasRows bool
	// Indexed is set once the indexes cover all that the store had before its period.
	Indexed bool
}

func (h History) encode(e *wire.Encoder) {
	e.Int(int64(h.Period))
	e.Uint(h.Since)
	e.Bool(h.HasRows)
	e.Bool(h.Indexed)
}

func decodeHistory(d *wire.Decoder) History {
	return History{Period: time.Duration(d.Size()), Since: uint64(d.Size()), HasRows: d.Bool(), Indexed: d.Bool()}
}
