package crashtest

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/dreydb/drey/internal/engine"
)

// A writer who has given up on its turn takes nothing from those before and after it.
func TestWriterWhoGivesUpLeavesOtherCommitsDurable(t *testing.T) {
	rule(t, func(r *run) error {
		first, err := r.begin(engine.Write)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithCancel(context.Background())
		go cancel()
		_, err = r.store.BeginWriteUntil(ctx)
		gaveUp := expect(errors.Is(err, context.Canceled), fmt.Sprint("want context.Canceled, got ", err))
		return errors.Join(gaveUp, r.crashDuring(func() error {
			changes := r.changes(3)
			return r.finish(first, changes, changes)
		}, func() error {
			ctx, cancel := context.WithCancel(context.Background())
			defer cancel()
			second, err := r.store.BeginWriteUntil(ctx)
			if err != nil {
				return err
			}
			changes := r.changes(3)
			return r.finish(second, changes, changes)
		}))
	}, synced)
}
