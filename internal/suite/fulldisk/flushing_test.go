package fulldisk

import (
	"strings"
	"testing"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/storetest"
)

// A flush under way has taken the room that the reserve still keeps for it.
func TestAWriteIsNotRefusedForTheRoomOfAFlushUnderWay(t *testing.T) {
	c := smallDisks["simulated"](t, drey.Options{})
	disk := c.Disk
	c.valueBytes = 400
	storetest.Must(t, c.write(smallDiskBytes/4))
	written, flushed := make(chan struct{}), make(chan error)
	pause := func(path string) {
		// On so small a disk a flush makes six tables.
		if strings.HasSuffix(path, ".table") && disk.TablesCreated.Load() >= 6 && disk.BeforeSync.Swap(nil) != nil {
			close(written)
			time.Sleep(100 * time.Millisecond)
		}
	}
	disk.BeforeSync.Store(&pause)
	go func() { flushed <- storetest.ErrorOf(c.Step()) }()
	<-written
	storetest.Must(t, c.write(c.rows*c.valueBytes+1))
	storetest.Must(t, <-flushed)
	c.wantContent()
}
