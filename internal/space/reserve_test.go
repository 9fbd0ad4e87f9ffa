package space_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/dreydb/drey/internal/files"
	"github.com/dreydb/drey/internal/parttest"
	"github.com/dreydb/drey/internal/space"
	"github.com/dreydb/drey/internal/vfs"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

const capacity = 2 << 20

// tenant is a reserve whose store counts as unflushed all that it has written.
type tenant struct {
	*space.Reserve
	store            *parttest.Store
	quota            bool
	written, changes int64
}

func newTenant(t *testing.T, options faulty.Options, capacity int64) *tenant {
	disk := faulty.New(options)
	disk.SetCapacity(capacity)
	n := &tenant{store: parttest.Open(t, disk), quota: options.Quota}
	n.Reserve = space.New(n.store.Set, space.Config{
		Sizes: parttest.Sizes, Log: parttest.Log, OnChange: func() { n.changes++ },
		Unflushed: func() (int64, int64) { return n.written, n.written },
	})
	t.Cleanup(n.Close)
	return n
}

// write puts bytes in a new log file.
func (n *tenant) write(t *testing.T, bytes int64) error {
	out, err := n.store.Dir.Create(files.Log)
	parttest.Must(t, err)
	if err := out.Write(make([]byte, bytes)); err != nil {
		out.Discard()
		return n.ReleaseIfFull(err)
	}
	out.Close()
	n.written += bytes
	return nil
}

// fill writes until the disk is full. Only a quota, which gives no warning, may
// fail a write that was admitted, and only while the file holds the reserve.
func (n *tenant) fill(t *testing.T) {
	t.Helper()
	const piece = 32 << 10
	for n.Admit(piece, 0) == nil {
		held := n.Held()
		if err := n.write(t, piece); err != nil {
			parttest.Equal(t, "the reserve was held under a quota", n.quota && held > n.written, true)
			return
		}
	}
}

// wantRoomToMerge fails unless all that was written can be flushed, and then merged.
func (n *tenant) wantRoomToMerge(t *testing.T) {
	t.Helper()
	if free := capacity - n.store.Disk.Usage().Bytes; free < n.written+parttest.Sizes.StepBytes {
		t.Fatalf("%d bytes were admitted, and %d are left to flush and merge them", n.written, free)
	}
}

// onEachDisk runs a test on disks that tell more or less of the truth about their room.
func onEachDisk(t *testing.T, test func(*testing.T, *tenant)) {
	for name, options := range map[string]faulty.Options{
		"honest": {}, "quota": {Quota: true}, "quota without allocation": {Quota: true, NoAllocate: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, newTenant(t, options, capacity)) })
		})
	}
}

func TestARoomyDiskHoldsNoFileAndIsSeldomAsked(t *testing.T) {
	n := newTenant(t, faulty.Options{}, 0)
	parttest.Must(t, n.Admit(100, 0))
	steps := n.store.Disk.Steps()
	parttest.Must(t, n.Admit(100, 0))
	parttest.Equal(t, "steps for a second write", n.store.Disk.Steps()-steps, 0)
	parttest.Equal(t, "files", len(n.store.Files(files.Reserve)), 0)
}

func TestWritesAreRefusedWhileThereIsStillRoomToFlushAndDelete(t *testing.T) {
	onEachDisk(t, func(t *testing.T, n *tenant) {
		n.fill(t)
		parttest.Equal(t, "full", n.Full(), true)
		parttest.Equal(t, "changes", n.changes, 1)
		parttest.Must(t, n.AdmitDeletes(1000, space.MayFree))
		parttest.Equal(t, "a good part of the disk was used", n.written > capacity/4, true)
		n.wantRoomToMerge(t)
	})
}

func TestWritesResumeWhenThereIsRoomAgain(t *testing.T) {
	onEachDisk(t, func(t *testing.T, n *tenant) {
		n.fill(t)
		n.store.Disk.SetCapacity(4 * capacity)
		time.Sleep(2 * time.Second)
		n.Refit()
		parttest.Equal(t, "full", n.Full(), false)
		parttest.Equal(t, "changes", n.changes, 2)
	})
}

func TestDeletesAreAdmittedOnlyWhileTheyCanBeMerged(t *testing.T) {
	onEachDisk(t, func(t *testing.T, n *tenant) {
		n.fill(t)
		parttest.WantError(t, n.AdmitDeletes(n.Room()-n.written, space.Frees), vfs.ErrNoSpace)
		parttest.Equal(t, "a merge is due at first", n.MergeDue(), false)
		const batch = 8 << 10
		for n.AdmitDeletes(batch, space.Frees) == nil {
			parttest.Must(t, n.write(t, batch))
		}
		n.wantRoomToMerge(t)
		parttest.Equal(t, "a merge is due at last", n.MergeDue(), true)
		parttest.Must(t, n.AdmitDeletes(batch, space.FreesUnmerged))

		n.Merged(false)
		parttest.WantError(t, n.AdmitDeletes(batch, space.Frees), vfs.ErrNoSpace)
		n.Merged(true)
		parttest.WantError(t, n.AdmitDeletes(batch, space.MayFree), vfs.ErrNoSpace)
		parttest.Must(t, n.AdmitDeletes(batch, space.Frees))
	})
}

func TestTheFileIsReleasedOnlyForADeleteOrAFailedWrite(t *testing.T) {
	for name, release := range map[string]func(*tenant){
		"delete":       func(n *tenant) { parttest.Must(t, n.AdmitDeletes(100, space.MayFree)) },
		"failed write": func(n *tenant) { parttest.WantError(t, n.ReleaseIfFull(vfs.ErrNoSpace), vfs.ErrNoSpace) },
	} {
		n := newTenant(t, faulty.Options{}, capacity)
		parttest.Must(t, n.Admit(100, 0))
		held, used := n.Held(), n.store.Disk.Usage().Bytes
		parttest.Equal(t, "a file takes the room", held > 0 && used >= held, true)
		n.store.Disk.SetCapacity(used) // Another program has taken the rest.
		parttest.WantError(t, n.Admit(64<<10, 0), vfs.ErrNoSpace)
		parttest.WantError(t, n.AdmitDeletes(capacity, space.Frees), vfs.ErrNoSpace)
		parttest.WantError(t, n.ReleaseIfFull(faulty.ErrIO), faulty.ErrIO)
		n.Refit()
		parttest.Equal(t, "bytes held after refusals", n.Held(), held)
		release(n)
		parttest.Equal(t, "bytes freed by a "+name, used-n.store.Disk.Usage().Bytes, held)
	}
}

func TestAMergeMayNotTakeTheLastBytes(t *testing.T) {
	n := newTenant(t, faulty.Options{}, capacity)
	parttest.WantError(t, n.ReleaseIfFull(vfs.ErrNoSpace), vfs.ErrNoSpace)
	parttest.Must(t, n.CheckFloor())
	n.store.Disk.SetCapacity(n.store.Disk.Usage().Bytes + 1000)
	parttest.WantError(t, n.CheckFloor(), vfs.ErrNoSpace)
}

func TestAShortageIsNotTakenForAFullDisk(t *testing.T) {
	onEachDisk(t, func(t *testing.T, n *tenant) {
		parttest.FailAll(n.store.Disk, faulty.Create, vfs.ErrShortage)
		parttest.Must(t, n.Admit(100, 0))
		parttest.Equal(t, "full", n.Full(), false)
	})
}

func TestALargeWriteIsRefusedIfItWouldLeaveNoRoomForTheReserve(t *testing.T) {
	n := newTenant(t, faulty.Options{}, capacity)
	parttest.Must(t, n.Admit(0, capacity/2))
	parttest.WantError(t, n.Admit(0, capacity-n.Held()), vfs.ErrNoSpace, parttest.Path)
}

// Another program may be filling the disk, and would take all that is let go.
func TestTheReserveShrinksWithoutLettingGoOfWhatItNeeds(t *testing.T) {
	for name, written := range map[string]int64{"to less than half": 0, "a little, on a full disk": 300 << 10} {
		t.Run(name, func(t *testing.T) {
			n := newTenant(t, faulty.Options{}, capacity)
			n.written = 600 << 10
			parttest.Must(t, n.Admit(0, 0))
			disk, before := n.store.Disk, n.Held()
			if n.written = written; written > 0 {
				disk.SetCapacity(disk.Usage().Bytes)
			}
			least := disk.Usage().Bytes
			disk.SetHook(func(faulty.Op) error {
				least = min(least, disk.Usage().Bytes)
				return nil
			})
			n.Refit()
			parttest.Equal(t, "it has shrunk", 0 < n.Held() && n.Held() < before, true)
			parttest.Equal(t, "it never had less of the disk than now", least >= disk.Usage().Bytes, true)
		})
	}
}

func TestRoomThatAShortageKeptFromBeingFreedComesBack(t *testing.T) {
	for name, goOn := range map[string]func(*testing.T, *tenant){
		"with the next write": func(t *testing.T, n *tenant) { parttest.Must(t, n.Admit(100, 0)) },
		"when a write fails":  func(t *testing.T, n *tenant) { parttest.WantError(t, n.ReleaseIfFull(vfs.ErrNoSpace), vfs.ErrNoSpace) },
		"with obsolete files": func(_ *testing.T, n *tenant) { n.store.Collect() },
	} {
		t.Run(name, func(t *testing.T) {
			n := newTenant(t, faulty.Options{Quota: true}, 32*capacity)
			disk := n.store.Disk
			before := disk.Usage().Bytes
			parttest.FailAll(disk, faulty.Remove, vfs.ErrShortage)
			for range 2 {
				parttest.Must(t, n.Admit(100, 0))
			}
			parttest.Equal(t, "probes left", len(n.store.Files(files.Reserve)), 1)
			disk.SetHook(nil)
			goOn(t, n)
			parttest.Equal(t, "bytes on the disk", disk.Usage().Bytes, before)
		})
	}
}
