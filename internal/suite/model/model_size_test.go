package model

import (
	"io"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/direct"
	"github.com/dreydb/drey/internal/storetest"
)

// sizes follows the size of a padded copy from commit to commit, as package bolt does.
type sizes struct {
	direct.Sizer
	// state is the number of the state that had this version.
	state, version uint64
}

func rootOf(tx drey.Tx) direct.Bucket { return direct.Get[drey.Bucket]()(tx.Root()) }

// commitSized commits, and now and then verifies that the size which it predicted is enough.
func (m *machine) commitSized(mode drey.Mode, tx drey.Tx) error {
	s := &m.sizes
	if mode != drey.Write {
		return tx.Commit()
	}
	if tx.Version() != s.version { // Some commit has gone round the Sizer.
		s.state += 2
	}
	predicted, _, err := s.Predict(rootOf(tx), s.state)
	storetest.Must(m.T, err)
	if err := tx.Commit(); err != nil {
		return err
	}
	s.state++
	m.MustView(func(tx drey.Tx) {
		s.version = tx.Version()
		if s.state%3 != 0 {
			return
		}
		size := min(predicted, storetest.Need(s.Size(rootOf(tx), s.state))(m.T))
		storetest.WantEqual(m.T, "bytes of a padded copy", storetest.Need(rootOf(tx).WriteCopy(io.Discard, size))(m.T), size)
	})
	return nil
}
