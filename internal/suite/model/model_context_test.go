package model

import (
	"context"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/storetest"
)

// updateOrGiveUp runs a transaction whose context may end before its commit, and which
// must then leave nothing.
func (m *machine) updateOrGiveUp() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var s *session
	err := m.UpdateContext(ctx, func(tx drey.Tx) error {
		s = m.newSession(tx)
		for range 1 + m.random.IntN(storetest.OneOf(m.random, 3, 200)) {
			s.write()
		}
		if m.random.IntN(2) == 0 {
			cancel()
		}
		return nil
	})
	storetest.WantError(m.T, err, ctx.Err())
	if err == nil {
		m.committed = s.model
	}
	for _, r := range m.replicas {
		r.follow(m.T, m.committed, m.Clock.Now())
	}
	m.readLatest()
}
