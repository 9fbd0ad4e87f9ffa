package measure

import (
	"errors"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/dreydb/drey/bench/internal/system"
)

// Usage is what a process used while a Monitor watched. Curves are in bytes,
// NumGC aside, along seconds. Those that the system cannot measure are empty.
type Usage struct {
	Harness   int64 // anonymous memory before the store was opened
	Anonymous Curve // less Harness
	Resident  Curve
	Disk      Curve
	Written   int64 // zero if unknown

	// As in runtime.MemStats.
	Alloc, TotalAlloc, Sys, NumGC Curve
}

// Monitor samples this process in the background.
type Monitor struct {
	usage   Usage
	dir     string
	gauge   *system.Gauge // nil where there is none
	runtime []metrics.Sample
	start   time.Time
	err     error

	stop, stopped chan struct{}
}

const (
	memoryInterval = 10 * time.Millisecond
	samplesPerDisk = 10 // walking a folder costs far more than reading a counter
)

// Watch starts to watch memory, and the disk use of dir. Call it when the
// harness has made its data and before the store is opened: the memory in use at
// that moment is the harness's, and is taken off.
func Watch(dir string) (*Monitor, error) {
	m := &Monitor{dir: dir, stop: make(chan struct{}), stopped: make(chan struct{}), runtime: []metrics.Sample{
		{Name: "/memory/classes/heap/objects:bytes"},
		{Name: "/gc/heap/allocs:bytes"},
		{Name: "/memory/classes/total:bytes"},
		{Name: "/gc/cycles/automatic:gc-cycles"},
	}}
	metrics.Read(m.runtime) // the first call builds tables
	harness, err := Baseline()
	if err == nil {
		m.gauge, err = system.OpenGauge(os.Getpid())
	}
	if err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return nil, err
	}
	m.usage.Harness = harness
	moved, _ := system.ProcessIO()
	m.usage.Written, m.start = -moved.Dirtied, time.Now()
	go m.run()
	return m, nil
}

// Baseline returns the anonymous memory in use, after giving free pages back so
// that a store cannot take them unseen.
func Baseline() (int64, error) {
	debug.FreeOSMemory()
	return Anonymous()
}

// Anonymous returns the anonymous memory of this process now.
func Anonymous() (int64, error) {
	gauge, err := system.OpenGauge(os.Getpid())
	if err != nil {
		return 0, err
	}
	resident, err := gauge.Read()
	return resident.Anonymous, errors.Join(err, gauge.Close())
}

func (m *Monitor) run() {
	defer close(m.stopped)
	ticker := time.NewTicker(memoryInterval)
	defer ticker.Stop()
	for i := 0; m.err == nil; i++ {
		m.err = m.sample(i%samplesPerDisk == 0)
		select {
		case <-m.stop:
			return
		case <-ticker.C:
		}
	}
}

func (m *Monitor) sample(withDisk bool) error {
	u, at := &m.usage, time.Since(m.start).Seconds()
	metrics.Read(m.runtime)
	for i, curve := range [...]*Curve{&u.Alloc, &u.TotalAlloc, &u.Sys, &u.NumGC} {
		curve.Add(at, float64(m.runtime[i].Value.Uint64()))
	}
	if m.gauge != nil {
		resident, err := m.gauge.Read()
		if err != nil {
			return err
		}
		u.Anonymous.Add(at, float64(max(resident.Anonymous-u.Harness, 0)))
		u.Resident.Add(at, float64(resident.Total))
	}
	if !withDisk {
		return nil
	}
	disk, err := system.DiskUse(m.dir)
	u.Disk.Add(at, float64(disk))
	return err
}

// Stop takes a last sample and returns them all.
func (m *Monitor) Stop() (*Usage, error) {
	close(m.stop)
	<-m.stopped
	err := errors.Join(m.err, m.sample(true))
	if m.gauge != nil {
		err = errors.Join(err, m.gauge.Close())
	}
	moved, _ := system.ProcessIO()
	m.usage.Written += moved.Dirtied
	return &m.usage, err
}
