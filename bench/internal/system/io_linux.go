package system

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// ProcessIO returns the counts of this process.
func ProcessIO() (IO, error) {
	text, err := os.ReadFile("/proc/self/io")
	if err != nil {
		return IO{}, errors.Join(errors.ErrUnsupported, err)
	}
	counters := map[string]int64{}
	for line := range strings.Lines(string(text)) {
		name, number, _ := strings.Cut(strings.TrimSpace(line), ": ")
		counters[name], err = strconv.ParseInt(number, 10, 64)
		if err != nil {
			return IO{}, err
		}
	}
	return IO{
		Fetched: counters["read_bytes"],
		Dirtied: counters["write_bytes"] - counters["cancelled_write_bytes"],
		Passed:  counters["wchar"],
	}, nil
}

// DeviceWritten returns the bytes that the block device under dir has received
// from every process and from the file system itself. It is unsupported where
// the file system names no such device, as tmpfs, overlayfs and Btrfs do not.
func DeviceWritten(dir string) (int64, error) {
	const sectorsWrittenField, sectorSize = 6, 512
	var status unix.Statx_t
	if err := unix.Statx(unix.AT_FDCWD, dir, 0, 0, &status); err != nil {
		return 0, err
	}
	path := fmt.Sprintf("/sys/dev/block/%d:%d/stat", status.Dev_major, status.Dev_minor)
	text, err := os.ReadFile(path)
	if err != nil {
		return 0, errors.Join(errors.ErrUnsupported, err)
	}
	fields := strings.Fields(string(text))
	if len(fields) <= sectorsWrittenField {
		return 0, fmt.Errorf("%s has only %d fields", path, len(fields))
	}
	sectors, err := strconv.ParseInt(fields[sectorsWrittenField], 10, 64)
	return sectors * sectorSize, err
}
