package background

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/storetest"
)

// The delay that merges impose is part of waiting for one's turn. Giving up does not
// forgive it, or impatient writers would outrun the merges.
func TestUpdateContextGivesUpWhileWritersAreHeldBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const commits, patience = 250, 100 * time.Microsecond
		s := storetest.Tiny(t, drey.Options{}, func(c *engine.Config) { c.IdleAge = time.Hour })
		for commit := range commits {
			spillOver(s, func(i int) int { return i*commits + commit })
			if commit%10 == 0 {
				storetest.Need(s.Step())(t)
			}
			delay, start := s.Stats().WriteDelay, time.Now()
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			err := s.UpdateContext(ctx, func(drey.Tx) error { return nil })
			cancel()
			if errors.Is(err, context.DeadlineExceeded) {
				storetest.WantEqual(t, "the wait", time.Since(start), patience)
				time.Sleep(time.Minute)
				storetest.WantEqual(t, "whether the delay was served", s.Stats().WriteDelay-delay >= time.Millisecond, true)
				return
			}
			storetest.Must(t, err)
		}
		t.Error("no writer was held back")
	})
}
