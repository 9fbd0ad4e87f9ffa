package watch_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/dreydb/drey/internal/catalog"
	"github.com/dreydb/drey/internal/parttest"
	"github.com/dreydb/drey/internal/watch"
)

// idlers lists ways to watch keys that the commits below leave alone.
var idlers = map[string]func(s *store, i int) *watch.Watcher{
	"ranges between the keys": func(s *store, i int) *watch.Watcher {
		return s.watch(fmt.Sprintf("k%05da", i), fmt.Sprintf("k%05db", i))
	},
	"nested ranges": func(s *store, i int) *watch.Watcher { return s.watch("", fmt.Sprintf("a%05d", i)) },
	"one range":     func(s *store, _ int) *watch.Watcher { return s.watch("z", "") },
	"other buckets": func(s *store, i int) *watch.Watcher {
		name := fmt.Sprint("bucket", i)
		s.commit(parttest.NewBucket(catalog.Root, name, catalog.Bucket(10+i)))
		return s.watch("", "", name)
	},
	"missing buckets": func(s *store, i int) *watch.Watcher { return s.watch("", "", fmt.Sprint("bucket", i)) },
}

// workAmong returns the work of commits among idle watchers, and that of starting and
// closing a watcher.
func workAmong(t *testing.T, watchers int, idler func(*store, int) *watch.Watcher) (commits, each int64) {
	s, spills := newStore(t), parttest.New(t)
	var idle []*watch.Watcher
	for i := range watchers {
		idle = append(idle, idler(s, i))
	}
	busy, before := s.watch("m", "n"), s.Visits()
	for i := range 100 {
		key := fmt.Sprintf("k%05d", i*watchers/100)
		writes := fmt.Sprintf("%s=1 %sc..%sd m=1", key, key, key)
		s.commit(parttest.Rows(writes), parttest.NewBucket(catalog.Root, key, 2))
		if i%20 == 0 {
			spills.Add(writes)
			s.commitSpilled(spills)
			wantChanges(t, busy, "m=1; m=1;", context.Canceled)
		} else {
			wantChanges(t, busy, "m=1;", context.Canceled)
		}
	}
	commits = s.Visits() - before
	parttest.Equal(t, "an idle watcher was woken", slices.ContainsFunc(idle, (*watch.Watcher).Woken), false)
	for _, w := range idle {
		w.Close()
	}
	return commits, (s.Visits() - commits) / int64(watchers)
}

func TestWorkHardlyGrowsWithIdleWatchers(t *testing.T) {
	for name, idler := range idlers {
		t.Run(name, func(t *testing.T) {
			fewCommits, fewEach := workAmong(t, 100, idler)
			manyCommits, manyEach := workAmong(t, 10_000, idler)
			t.Logf("commits visit %d and %d; a watcher's start and close, %d and %d", fewCommits, manyCommits, fewEach, manyEach)
			if manyCommits > 3*fewCommits || manyEach > 3*fewEach {
				t.Error("a hundred times the watchers take over three times the work")
			}
		})
	}
}
