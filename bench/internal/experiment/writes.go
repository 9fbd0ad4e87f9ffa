package experiment

import (
	"errors"

	"github.com/dreydb/drey/bench/internal/system"
)

// writeCounts is the bytes written so far, by each count that the system has.
// No one of them is right for small writes: the device's includes other
// processes, and the process's own are described at system.IO.
type writeCounts struct {
	process               system.IO
	device                int64
	hasProcess, hasDevice bool
}

// countWrites first waits for the file system of dir, so that the device has received everything.
func countWrites(dir string) (writeCounts, error) {
	if err := system.Quiesce(dir); err != nil {
		return writeCounts{}, err
	}
	process, processErr := system.ProcessIO()
	device, deviceErr := system.DeviceWritten(dir)
	for _, err := range []error{processErr, deviceErr} {
		if err != nil && !errors.Is(err, errors.ErrUnsupported) {
			return writeCounts{}, err
		}
	}
	return writeCounts{process, device, processErr == nil, deviceErr == nil}, nil
}

// writes records what was written between two counts. The process's counts are
// only details, since they do not treat all stores alike.
func (r row) writes(before, after writeCounts) {
	if before.hasDevice && after.hasDevice {
		r.bytes("written to device", after.device-before.device)
	}
	if before.hasProcess && after.hasProcess {
		r.details().bytes("written by calls", after.process.Passed-before.process.Passed)
		r.details().bytes("page cache dirtied", after.process.Dirtied-before.process.Dirtied)
	}
}
