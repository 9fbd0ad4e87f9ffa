//go:build !linux

package system

import (
	"errors"
	"os"
)

// Gauge needs Linux.
type Gauge struct{}

// OpenGauge needs Linux.
func OpenGauge(int) (*Gauge, error) { return nil, errors.ErrUnsupported }

// Read needs Linux.
func (*Gauge) Read() (Resident, error) { return Resident{}, errors.ErrUnsupported }

// Close does nothing.
func (*Gauge) Close() error { return nil }

// ProcessIO needs Linux.
func ProcessIO() (IO, error) { return IO{}, errors.ErrUnsupported }

// DeviceWritten needs Linux.
func DeviceWritten(string) (int64, error) { return 0, errors.ErrUnsupported }

// SyncData is a full sync.
func SyncData(file *os.File) error { return file.Sync() }

// Quiesce does nothing.
func Quiesce(string) error { return nil }

// Evict needs Linux.
func Evict(string) error { return errors.ErrUnsupported }
