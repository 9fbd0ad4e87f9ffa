package history

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/enginetest"
	"github.com/dreydb/drey/internal/storetest"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

// followed returns a tiny writer and a follower of it.
func followed(t *testing.T, disk *faulty.Disk, options drey.Options, tunings ...storetest.Tuning) (writer, follower kept) {
	writer = kept{storetest.On(t, disk, options, enginetest.Tiny), t}
	options = drey.Options{Follow: true, EncryptionKey: options.EncryptionKey, Now: writer.Clock.Now}
	return writer, kept{storetest.On(t, disk, options, append([]storetest.Tuning{enginetest.Tiny}, tunings...)...), t}
}

func TestAFollowersFeedHasWhatTheWritersHas(t *testing.T) {
	writer, follower := followed(t, faulty.New(faulty.Options{Windows: true}), drey.Options{EncryptionKey: storetest.SecretKey})
	keep(t, writer.Store)
	storetest.WantError(t, follower.SetHistory(0), drey.ErrReadOnly)
	feed := follower.feed(0)
	var got []drey.Event
	for _, commit := range commitWays {
		commit(writer.Store)
		writer.PutTTL("lapses", time.Second)
		writer.Clock.Advance(time.Second)
		writer.Settle()
		storetest.Must(t, follower.Sync())
		got = append(got, storetest.Events(t, feed)...)
	}
	writer.wantEvents(0, storetest.DescribeEvents(got))

	// A consumer may have a version that the follower has yet to reach.
	storetest.Put(t, writer, "a=1")
	follower.wantEvents(writer.version(), "")
}

func TestAFollowersFeedReportsNothingThatAPowerCutTakesBack(t *testing.T) {
	disk := faulty.New(faulty.Options{})
	writer, follower := followed(t, disk, drey.Options{NoSync: true})
	keep(t, writer.Store)
	storetest.Must(t, writer.Put([]byte("a"), storetest.Noise(1, 2000)))
	storetest.WantEqual(t, "events", len(storetest.EventsAfter(t, follower.DB, 0)), 1)
	const loseUnsynced = 0
	storetest.WantEqual(t, "the version after a power cut", kept{storetest.On(t, disk.CrashImage(loseUnsynced), drey.Options{}), t}.version(), 1)
}

func TestABackupWithHistoryHasNothingThatAPowerCutTakesBack(t *testing.T) {
	for _, byFollower := range []bool{false, true} {
		disk := faulty.New(faulty.Options{})
		source, follower := followed(t, disk, drey.Options{NoSync: true})
		keep(t, source.Store)
		storetest.Must(t, source.Put([]byte("a"), storetest.Noise(1, 2000)))
		if byFollower {
			source = follower
		}
		storetest.Must(t, source.Backup(t.Context(), folder))
		const loseUnsynced = 0
		storetest.WantEqual(t, "the version after a power cut", kept{storetest.On(t, disk.CrashImage(loseUnsynced), drey.Options{}), t}.version(), 1)
	}
}

func TestWithoutHistoryTheWriterRecordsForAFollowersFeed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		writer, follower := followed(t, faulty.New(faulty.Options{}), drey.Options{}, func(c *engine.Config) { c.Manual = false })
		storetest.Put(t, writer, "before=1")
		follower.wantGone(0)
		feed := follower.feed(1)
		for _, rows := range []string{"a=1", "b=2"} { // as two commands would
			writer.Reopen()
			storetest.Put(t, writer, rows)
			writer.Settle()
		}
		writer.Reopen()
		for _, want := range []string{"put :a=1; 2", "put :b=2; 3"} {
			storetest.WantEqual(t, "the event", storetest.DescribeEvents([]drey.Event{storetest.Need(feed.Next(t.Context()))(t)}), want)
		}
		feed.Close()
		time.Sleep(time.Minute)
		writer.Settle()
		storetest.WantEqual(t, "bytes of history with no feed", writer.Stats().HistoryBytes, 0)

		open := writer.MustBegin(drey.Write)
		feed = follower.feed(3)
		storetest.Must(t, errors.Join(open.Put([]byte("unrecorded"), nil), open.Commit()))
		storetest.WantError(t, storetest.ErrorOf(feed.Next(context.Background())), drey.ErrHistoryGone)
	})
}

func TestAPeriodVouchesOnlyForItsOwnCommits(t *testing.T) {
	writer, follower := followed(t, faulty.New(faulty.Options{}), drey.Options{})
	follower.feed(0)
	storetest.Put(t, writer, "recorded=1")
	storetest.Must(t, follower.Close())
	storetest.Put(t, writer, "recorded=2")
	follower.Open()
	follower.feed(1)
	keep(t, writer.Store)
	storetest.WantEqual(t, "HistoryAfter", writer.Stats().HistoryAfter, 2)
	storetest.Put(t, writer, "a=1")
	follower.wantEvents(1, "put :recorded=2; 2; put :a=1; 3")
}
