package model

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/dreydb/drey/internal/storetest"
)

// Most steps open the store for one small commit, which the manifest carries.
func TestModelOfShortRuns(t *testing.T) {
	t.Parallel()
	reached := map[string]int{}
	rapid.Check(t, func(t *rapid.T) {
		m := newMachine(t, reached, &mergeReasons{})
		for range 30 { // few, since each opens the store
			m.random = drawRandom(t)
			choose(m.random, choice{2, m.command}, choice{1, m.step})
		}
		m.reopenChanged()
		m.readLatest()
		storetest.Must(t, m.Close())
	})
	storetest.WantAtLeast(t, "commits that made no log", reached["carried"], 1)
}

func (m *machine) command() {
	m.reopenChanged()
	m.commit(func(s *session) { s.write() })
	if m.manual && m.Stats().Commits == 1 && m.Stats().Flushes == 0 && len(m.Paths(".log")) == 0 {
		m.reached["carried"]++
	}
}
