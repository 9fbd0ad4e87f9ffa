package values

import (
	"bytes"
	"io"
	"testing"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/enginetest"
	"github.com/dreydb/drey/internal/storetest"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

func TestFollowerStreamsAValueThatTheWriterDeletes(t *testing.T) {
	t.Parallel()
	for _, windows := range []bool{false, true} {
		disk := faulty.New(faulty.Options{Windows: windows})
		writer := storetest.On(t, disk, drey.Options{}, enginetest.Tiny, enginetest.SmallValues)
		follower := storetest.On(t, disk, drey.Options{Follow: true}, enginetest.Tiny, enginetest.SmallValues)
		storetest.WantError(t, storetest.ErrorOf(follower.Stage(t.Context(), bytes.NewReader(huge))), drey.ErrReadOnly)
		storetest.Stage(t, writer.DB, huge).Discard()
		wantValueFiles(t, writer, 0)

		writer.PutStaged("key", huge)
		storetest.Must(t, follower.Sync())
		tx := follower.MustBegin(drey.Read)
		r := storetest.Need(tx.Reader(key))(t) // which has yet to open the file
		storetest.Must(t, writer.Delete(key))
		writer.MustCompact()
		writer.Settle()
		storetest.Must(t, follower.Sync())
		storetest.WantEqual(t, "the value", string(storetest.Need(io.ReadAll(r))(t)), string(huge))
		tx.Rollback()
	}
}

func TestRestoreGoesBackToAHugeValue(t *testing.T) {
	t.Parallel()
	s := open(t, drey.Options{})
	storetest.Must(t, s.SetHistory(time.Hour))
	const backup = "/backup"
	storetest.Must(t, s.Backup(t.Context(), backup))
	s.PutStaged("key", huge)
	version := storetest.VersionOf(t, s.DB)
	s.PutStaged("key", huge[1:])
	storetest.Must(t, s.Backup(t.Context(), backup))
	for want, at := range map[string]drey.Point{string(huge): {Version: version}, string(huge[1:]): {}} {
		s.Dir += "-restored"
		storetest.Must(t, s.RestoreBackup(backup, s.Dir, at))
		s.Reopen()
		storetest.WantStreamed(t, s.DB, "key", []byte(want))
	}
}
