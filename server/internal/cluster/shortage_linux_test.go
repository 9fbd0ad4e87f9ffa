package cluster

import (
	"syscall"
	"testing"
	"time"
)

// runShort leaves the process without descriptors for a moment. No test that uses
// it may be parallel.
func runShort(t *testing.T) {
	var limit syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}))
	restore := func() { _ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit) }
	time.AfterFunc(50*time.Millisecond, restore)
	t.Cleanup(restore)
}

func TestSnapshotsOutlastAShortage(t *testing.T) {
	config := testConfig(t)
	d, err := openDisk(t.Context(), &config, nil)
	must(t, err)
	defer d.close()
	runShort(t)
	storeSnapshot(t, d.snapshots, 9, "state")
	runShort(t)
	wantSnapshot(t, d.snapshots, 9, "state")
}
