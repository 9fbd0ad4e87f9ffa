package vfs

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"
)

func openFolder(t *testing.T, disk FS, dir string) Folder {
	t.Helper()
	folder, err := disk.OpenFolder(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = folder.Close() })
	return folder
}

const lockHolderEnv = "DREY_TEST_HOLD_LOCK"

func TestLockEndsWithItsProcess(t *testing.T) {
	if dir := os.Getenv(lockHolderEnv); dir != "" {
		fmt.Println(openFolder(t, Disk, dir).Lock(false))
		_, _ = io.Copy(io.Discard, os.Stdin) // until killed, or the parent is gone
		return
	}

	dir := t.TempDir()
	holder := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	holder.Env = append(os.Environ(), lockHolderEnv+"="+dir)
	_, stdinErr := holder.StdinPipe()
	stdout, stdoutErr := holder.StdoutPipe()
	if err := errors.Join(stdinErr, stdoutErr, holder.Start()); err != nil {
		t.Fatal(err)
	}
	if line, _ := bufio.NewReader(stdout).ReadString('\n'); line != "<nil>\n" {
		t.Fatalf("the other process could not lock: %q", line)
	}
	if err := openFolder(t, Disk, dir).Lock(true); !errors.Is(err, ErrLocked) {
		t.Errorf("while another process holds the lock: %v", err)
	}
	_ = holder.Process.Kill()
	_ = holder.Wait()
	if err := openFolder(t, Disk, dir).Lock(false); err != nil {
		t.Fatalf("after the holder was killed: %v", err)
	}
}

func TestOverwritesAndReadsDoNotAllocate(t *testing.T) {
	for dir, disk := range map[string]FS{t.TempDir(): Disk, "": NewMemory()} {
		f, err := openFolder(t, disk, dir).Create("f", "model")
		if err != nil {
			t.Fatal(err)
		}
		p := make([]byte, 100)
		allocations := testing.AllocsPerRun(5, func() {
			_, writeErr := f.WriteAt(p, 0)
			_, readErr := f.ReadAt(p, 0)
			err = errors.Join(writeErr, readErr, f.Sync())
		})
		if err := errors.Join(err, f.Close()); err != nil || allocations > 0 {
			t.Errorf("%T: %v allocations, %v", disk, allocations, err)
		}
	}
}
