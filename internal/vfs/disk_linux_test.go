package vfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestFullDiskAndQuotaAreErrNoSpace(t *testing.T) {
	for errno, want := range map[unix.Errno]bool{unix.ENOSPC: true, unix.EDQUOT: true, unix.EIO: false} {
		err := (&diskFile{path: "f"}).wrap("write", errno)
		if errors.Is(err, ErrNoSpace) != want || !errors.Is(err, errno) {
			t.Errorf("%v became %v", errno, err)
		}
	}
}

func TestStoreIsPrivate(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "store")
	if err := Disk.MakeDir(dir); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(dir, "f")
	f, err := openFolder(t, Disk, dir).Create("f", "model")
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	for path, want := range map[string]fs.FileMode{dir: 0o700, path: 0o600} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s: %v, %v; want mode %v", path, info, err, want)
		}
	}
	if flags, err := unix.FcntlInt(uintptr(f.(*diskFile).fd), unix.F_GETFD, 0); err != nil || flags&unix.FD_CLOEXEC == 0 {
		t.Errorf("a child process would inherit the file: flags %#x, %v", flags, err)
	}
}

func TestOnlyWhatHasRunOutIsTransient(t *testing.T) {
	for errno, want := range map[unix.Errno]bool{
		unix.EMFILE: true, unix.ENFILE: true, unix.ENOMEM: true, unix.ENOSPC: true, unix.EIO: false, unix.EROFS: false,
	} {
		if err := (&diskFile{path: "f"}).wrap("sync", errno); IsTransient(err) != want {
			t.Errorf("%v became %v", errno, err)
		}
	}
}

func TestMappingsOfTheWholeProcessAreBounded(t *testing.T) {
	claimed := 0
	for ; claimed <= maxMappings && claimMapping(1); claimed++ {
		defer releaseMapping(1)
	}
	if claimed != maxMappings {
		t.Errorf("%d mappings were allowed, want %d", claimed, maxMappings)
	}
}

func TestAllocateTakesTheSpaceUnlessThatIsMemory(t *testing.T) {
	const size = 8 << 20
	for _, dir := range []string{t.TempDir(), "/dev/shm"} {
		file, err := os.CreateTemp(dir, "")
		if err != nil {
			t.Skipf("there is no tmpfs to try: %v", err)
		}
		defer os.Remove(file.Name())
		defer file.Close()
		var stat unix.Stat_t
		var disk unix.Statfs_t
		f := &diskFile{fd: int(file.Fd())}
		err = errors.Join(f.Allocate(size), unix.Fstat(f.fd, &stat), unix.Fstatfs(f.fd, &disk))
		if errors.Is(err, errors.ErrUnsupported) {
			continue
		}
		if taken := stat.Blocks*512 >= size; err != nil || taken == isPlainMemory(f.fd) || !taken && disk.Type != unix.TMPFS_MAGIC {
			t.Errorf("%s: %d blocks were taken, %v", dir, stat.Blocks, err)
		}
	}
}
