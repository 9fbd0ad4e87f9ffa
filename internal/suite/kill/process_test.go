package kill

import (
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/storetest"
)

func TestWriterLocksOutOtherProcesses(t *testing.T) {
	s := storetest.OnDisk(t, drey.Options{})
	// A refused Open in this process must not let go of the lock.
	storetest.WantError(t, storetest.ErrorOf(drey.Open(s.Dir, nil)), drey.ErrLocked)
	for _, readOnly := range []bool{false, true} {
		storetest.WantEqual(t, "the other process", startChild(t, childJob{Dir: s.Dir, ReadOnly: readOnly}).line(), "locked")
	}
}

func TestLockEndsWithItsProcess(t *testing.T) {
	dir := t.TempDir()
	c := startChild(t, childJob{Dir: dir})
	storetest.WantEqual(t, "the other process", c.line(), "open")
	err := storetest.ErrorOf(drey.Open(dir, nil))
	storetest.WantError(t, err, drey.ErrLocked)
	storetest.WantMention(t, err, dir)
	c.kill()
	storetest.In(t, dir, drey.Options{})
}

func TestReadOnlyProcessesShareAStoreAndKeepWritersOut(t *testing.T) {
	s := storetest.OnDisk(t, drey.Options{})
	storetest.Put(t, s, "a=1")
	s.Options.ReadOnly = true
	s.Reopen()
	before := storetest.Fingerprint(t, s.Dir)
	readers := []*child{startChild(t, childJob{Dir: s.Dir, ReadOnly: true}), startChild(t, childJob{Dir: s.Dir, ReadOnly: true})}
	for _, c := range readers {
		storetest.WantEqual(t, "a reader", c.line(), "open")
	}
	storetest.WantValue(t, s, "a", "1")
	storetest.Must(t, s.Close())
	for _, c := range readers {
		storetest.WantError(t, storetest.ErrorOf(drey.Open(s.Dir, nil)), drey.ErrLocked)
		c.finish()
	}
	storetest.WantUntouched(t, s.Dir, before)
	s.Options.ReadOnly = false
	s.Open()
}
