//go:build unix

package kill

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/enginetest"
	"github.com/dreydb/drey/internal/storetest"
)

const descriptorLimit = 256

func TestStoreWorksWithFewDescriptorsAndMappings(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	c := startChild(t, childJob{Task: workWithFewDescriptors, Dir: dir})
	storetest.WantEqual(t, "the child", c.line(), "done")
	c.finish()
	s := storetest.In(t, dir, drey.Options{ReadOnly: true})
	storetest.WantAtLeast(t, "tables", s.Stats().Tables, descriptorLimit+1)
	storetest.WantAtLeast(t, "value files", s.Stats().ValueFiles, descriptorLimit+1)
}

// useManyFiles runs in a child, since the limit is the whole process's.
func useManyFiles(dir string) error {
	const keys, valueBytes = 1400, 1000
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: descriptorLimit, Max: descriptorLimit}); err != nil {
		return err
	}
	db, err := storetest.OpenTuned(dir, nil, func(c *engine.Config) {
		enginetest.Tiny(c)
		c.Table.Rows, c.Files.Mappings, c.SpillBytes, c.StepBytes = 4, 20, 1<<20, 1<<20
	})
	if err != nil {
		return err
	}
	each := func(do func(tx drey.Tx, i int) error) func(drey.Tx) error {
		return func(tx drey.Tx) (err error) {
			for i := 0; i < keys && err == nil; i++ {
				err = do(tx, i*611%keys)
			}
			return err
		}
	}
	write := each(func(tx drey.Tx, i int) error { return tx.Put(storetest.Numbered(i), storetest.Noise(i, valueBytes)) })
	read := each(func(tx drey.Tx, i int) error {
		value, err := tx.Get(storetest.Numbered(i))
		if err == nil && !bytes.Equal(value, storetest.Noise(i, valueBytes)) {
			err = fmt.Errorf("key %d has a wrong value", i)
		}
		return err
	})
	for _, err := range []error{db.Update(write), db.View(read), db.Compact(context.Background()), db.View(read), db.Check(context.Background()), db.Close()} {
		if err != nil {
			return err
		}
	}
	fmt.Println("done")
	return nil
}

func TestLockHoldsThroughASymbolicLink(t *testing.T) {
	s := storetest.OnDisk(t, drey.Options{})
	link := filepath.Join(t.TempDir(), "link")
	storetest.Must(t, os.Symlink(s.Dir, link))
	storetest.WantError(t, storetest.ErrorOf(drey.Open(link, nil)), drey.ErrLocked)
}
