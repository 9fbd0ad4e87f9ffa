package machine

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/lend"
	"github.com/dreydb/drey/internal/storetest"
)

// leaveDescriptors takes all but a few descriptors, until its result is called.
func leaveDescriptors(t *testing.T, free int) (giveBack func()) {
	var taken []int
	for {
		fd, err := syscall.Dup(0)
		if err != nil {
			storetest.WantError(t, err, syscall.EMFILE)
			break
		}
		taken = append(taken, fd)
	}
	release := func(fds []int) {
		for _, fd := range fds {
			storetest.Must(t, syscall.Close(fd))
		}
	}
	release(taken[:free])
	return func() { release(taken[free:]) }
}

func TestWritesResumeOnceDescriptorsAreFreeAgain(t *testing.T) {
	inOwnProcess(t, func() {
		storetest.Must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 64, Max: 64}))
		refusals := 0
		for free := range 4 {
			s := storetest.OnDisk(t, drey.Options{})
			for i, write := range []func() error{
				func() error { return s.Put([]byte("small"), nil) },
				func() error { return s.Put([]byte("large"), storetest.Noise(0, 100_000)) },
				func() error { return s.Compact(t.Context()) },
				func() error { return s.Backup(t.Context(), s.Dir+".backup") },
			} {
				giveBack := leaveDescriptors(t, free)
				err := write()
				giveBack()
				if err != nil {
					refusals++
					storetest.WantError(t, err, syscall.EMFILE)
					storetest.WantEqual(t, "taken for damage", errors.Is(err, drey.ErrCorrupt), false)
				}
				storetest.Must(t, errors.Join(s.Put(storetest.Numbered(i), nil), write()))
			}
			storetest.Must(t, errors.Join(s.Check(t.Context()), s.Close()))
		}
		storetest.WantAtLeast(t, "refusals", refusals, 4)
	})
}

func TestScanLeavesTheRuntimeAddressSpace(t *testing.T) {
	if lend.CheckedByDefault || strconv.IntSize == 32 || testing.Short() {
		t.Skip("it needs mappings, a second of writing, and no race detector, which maps much of its own")
	}
	const values, valueBytes, spareBytes = 480, 1 << 20, 400 << 20
	inOwnProcess(t, func() {
		s := storetest.OnDisk(t, drey.Options{NoSync: true})
		value := storetest.Noise(0, valueBytes)
		for i := range values {
			storetest.Must(t, s.Put(storetest.Numbered(i), value))
		}
		s.Reopen()
		var pages uint64
		storetest.Need(fmt.Sscan(string(storetest.Need(os.ReadFile("/proc/self/statm"))(t)), &pages))(t)
		limit := pages*uint64(os.Getpagesize()) + spareBytes
		storetest.Must(t, syscall.Setrlimit(syscall.RLIMIT_AS, &syscall.Rlimit{Cur: limit, Max: limit}))

		var kept [][]byte // as a program would, which makes the heap grow
		s.MustView(func(tx drey.Tx) {
			for range tx.Scan(storetest.All) {
				kept = append(kept, make([]byte, 200<<10))
			}
		})
		storetest.WantEqual(t, "rows", len(kept), values)
	})
}
