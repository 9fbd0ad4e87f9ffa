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
	// HasRows is set while the store may have rows of history.
	HasRows bool
	// Indexed is set once the indexes cover all that the store had before its period.
	Indexed bool
}

func (h History) encode(e *wire.Encoder) {
	e.Int(int64(h.Period))
	e.Bool(h.HasRows)
	e.Bool(h.Indexed)
}

func decodeHistory(d *wire.Decoder) History {
	return History{Period: time.Duration(d.Size()), HasRows: d.Bool(), Indexed: d.Bool()}
}
