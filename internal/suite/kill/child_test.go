package kill

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync/atomic"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/enginetest"
	"github.com/dreydb/drey/internal/storetest"
	"github.com/dreydb/drey/internal/vfs"
)

// childVariable turns the test binary into a child process, and holds its job.
const childVariable = "DREY_TEST_CHILD"

// childJob is what a child process does.
type childJob struct {
	Task             childTask
	Dir              string
	NoSync, ReadOnly bool
	Key              []byte
	Tiny             bool
	Shape            commitShape // for writeForEver, like ExtraWriters
	ExtraWriters     int
	StallAt          int64 // the moment of a stallingDisk at which Open stalls, if any
}

type childTask int

const (
	// holdOpen prints "open" or "locked", and keeps the store until its input ends.
	holdOpen childTask = iota
	// writeForEver prints each commit's number once that has returned.
	writeForEver
	// workWithFewDescriptors lowers its limit, uses many files, and prints "done".
	workWithFewDescriptors
)

func runChild(encoded string) error {
	var job childJob
	if err := json.Unmarshal([]byte(encoded), &job); err != nil {
		return err
	}
	if job.Task == workWithFewDescriptors {
		return useManyFiles(job.Dir)
	}
	disk := &stallingDisk{FS: vfs.Disk}
	disk.left.Store(job.StallAt)
	db, err := storetest.OpenTuned(job.Dir, &drey.Options{NoSync: job.NoSync, ReadOnly: job.ReadOnly, EncryptionKey: job.Key}, func(c *engine.Config) {
		if c.FS = disk; job.Tiny {
			enginetest.Tiny(c)
			enginetest.Background(c)
		}
	})
	disk.left.Store(0)
	if errors.Is(err, drey.ErrLocked) {
		fmt.Println("locked")
		return nil
	} else if err != nil {
		return err
	}
	if job.Task == writeForEver {
		failed := make(chan error)
		for writer := range 1 + job.ExtraWriters {
			go func() { failed <- job.Shape.commitForEver([]storetest.Transactor{db.Update, db.Optimistic}[writer%2]) }()
		}
		return <-failed
	}
	fmt.Println("open")
	_, err = io.Copy(io.Discard, os.Stdin)
	return errors.Join(err, db.Close())
}

// stallingDisk counts the moments around each change to a folder. At
// the last it prints "stalled", and waits to be killed.
type stallingDisk struct {
	vfs.FS
	left atomic.Int64
}

func (d *stallingDisk) moment() {
	if d.left.Add(-1) == 0 {
		fmt.Println("stalled")
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(1) // the parent is gone
	}
}

type stallingFolder struct {
	vfs.Folder
	*stallingDisk
}

func (d *stallingDisk) OpenFolder(dir string) (vfs.Folder, error) {
	folder, err := d.FS.OpenFolder(dir)
	return stallingFolder{folder, d}, err
}

func (f stallingFolder) Create(name, model string) (vfs.File, error) {
	f.moment()
	defer f.moment()
	return f.Folder.Create(name, model)
}

func (f stallingFolder) Rename(from, to string) error {
	f.moment()
	defer f.moment()
	return f.Folder.Rename(from, to)
}

func (f stallingFolder) Remove(name string) error {
	defer f.moment()
	return f.Folder.Remove(name)
}

// child is a running child process, which ends with the test if not before.
type child struct {
	t       *testing.T
	command *exec.Cmd
	input   io.Closer
	output  *bufio.Scanner
	stderr  bytes.Buffer
}

func startChild(t *testing.T, job childJob) *child {
	t.Helper()
	c := &child{t: t, command: exec.CommandContext(t.Context(), storetest.Need(os.Executable())(t))}
	// The race detector would else sleep for a second at each exit.
	c.command.Env = append(os.Environ(), childVariable+"="+string(storetest.Need(json.Marshal(job))(t)), "GORACE=atexit_sleep_ms=0")
	c.command.Stderr = &c.stderr
	c.input, c.output = storetest.Need(c.command.StdinPipe())(t), bufio.NewScanner(storetest.Need(c.command.StdoutPipe())(t))
	storetest.Must(t, c.command.Start())
	t.Cleanup(func() { _ = c.command.Wait() })
	return c
}

func (c *child) line() string {
	c.t.Helper()
	if !c.output.Scan() {
		err := c.command.Wait()
		c.t.Fatalf("the child ended early (%v): %s", err, &c.stderr)
	}
	return c.output.Text()
}

// kill ends the child at once, and returns the lines that were not yet read.
func (c *child) kill() (lines []string) {
	c.t.Helper()
	storetest.Must(c.t, c.command.Process.Kill())
	for c.output.Scan() {
		lines = append(lines, c.output.Text())
	}
	_ = c.command.Wait() // reports the kill
	storetest.WantEqual(c.t, "the child's complaints", c.stderr.String(), "")
	return lines
}

// finish lets the child close its store and exit.
func (c *child) finish() {
	c.t.Helper()
	storetest.Must(c.t, c.input.Close())
	if err := c.command.Wait(); err != nil {
		c.t.Fatalf("the child failed (%v): %s", err, &c.stderr)
	}
}
