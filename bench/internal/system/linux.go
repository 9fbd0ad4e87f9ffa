//go:build linux

package system

import (
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// Gauge reads a process's memory without allocating, which would add to it.
type Gauge struct {
	statm *os.File
	text  [128]byte
}

// OpenGauge returns a gauge on a process.
func OpenGauge(pid int) (*Gauge, error) {
	statm, err := os.Open(fmt.Sprintf("/proc/%d/statm", pid))
	if err != nil {
		return nil, err
	}
	return &Gauge{statm: statm}, nil
}

// Read returns the memory now.
func (g *Gauge) Read() (Resident, error) {
	n, err := g.statm.ReadAt(g.text[:], 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return Resident{}, err
	}
	var pages [3]int64 // mapped, resident, and resident from files
	field := 0
	for _, c := range g.text[:n] {
		if c != ' ' {
			pages[field] = pages[field]*10 + int64(c-'0')
		} else if field++; field == len(pages) {
			break
		}
	}
	size := int64(os.Getpagesize())
	return Resident{Anonymous: (pages[1] - pages[2]) * size, Total: pages[1] * size}, nil
}

// Close releases the gauge.
func (g *Gauge) Close() error { return g.statm.Close() }

// SyncData is fdatasync.
func SyncData(file *os.File) error { return unix.Fdatasync(int(file.Fd())) }

// Quiesce waits until the file system of dir has nothing left to write.
func Quiesce(dir string) error {
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(unix.Syncfs(int(file.Fd())), file.Close())
}

// Evict drops the files under dir from the page cache. No process may have them mapped.
func Evict(dir string) error {
	return eachOpenFile(dir, func(file *os.File) error {
		return errors.Join(SyncData(file), unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED))
	})
}
