package model

import (
	"context"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/enginetest"
	"github.com/dreydb/drey/internal/storetest"
)

// beFollowed has a follower beside the store for a few commits. It catches up only after
// the store has had time to flush, merge or close, and keeps its first snapshot throughout.
func (m *machine) beFollowed() {
	mappings := storetest.OneOf[int64](m.random, 0, 5, 1000)
	follower := &storetest.Store{
		T: m.T, Dir: m.Dir, Disk: &enginetest.Disk{FS: m.disk},
		Options: drey.Options{Follow: true, EncryptionKey: m.Options.EncryptionKey, Now: m.Clock.Now},
		Tunings: []storetest.Tuning{enginetest.Tiny, func(c *engine.Config) { c.Files.Mappings, c.Files.Descriptors = mappings, 2 }},
	}
	follower.Open()
	defer follower.Close()
	first := m.newSession(storetest.Need(follower.Begin(drey.Read))(m.T))
	defer first.tx.Rollback()
	var replicas []*replica
	if m.random.IntN(2) == 0 {
		replicas = []*replica{newReplica(follower, m.committed, m.span()), newReplica(follower, m.committed, storetest.All, "a")}
	}
	for range 1 + m.random.IntN(3) {
		m.transact()
		choose(m.random, choice{3, func() {}}, choice{3, m.workInBackground}, choice{1, m.MustCompact}, choice{1, m.reopenChanged})
		before := storetest.VersionOf(m.T, m.DB)
		storetest.Must(m.T, follower.Sync())
		got := storetest.VersionOf(m.T, follower.DB)
		if after := m.expiredAfter(before); got < before || got > after || after > before && !m.commitsByItself() {
			m.T.Fatalf("the follower has version %d, after a Sync during which the store went from %d to %d", got, before, after)
		}
		for _, r := range replicas {
			m.reached["watched by a follower"] += len(r.follow(m.T, m.committed, m.Clock.Now()))
		}
	}
	follower.MustView(func(tx drey.Tx) { m.newSession(tx).audit() })
	first.audit()
	storetest.Must(m.T, follower.Check(context.Background()))
}
