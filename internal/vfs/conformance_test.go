package vfs_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math"
	"math/bits"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/dreydb/drey/internal/vfs"
	"github.com/dreydb/drey/internal/vfs/faulty"
	"github.com/dreydb/drey/internal/vfs/vfstest"
)

// A sandbox is an empty directory on one of the disks.
type sandbox struct {
	*testing.T
	vfstest.Paths
	dir string
}

func onEveryDisk(t *testing.T, test func(sandbox)) {
	for name, disk := range map[string]vfs.FS{
		"real":   vfs.Disk,
		"memory": vfs.NewMemory(),
		"faulty": faulty.New(faulty.Options{}),
	} {
		t.Run(name, func(t *testing.T) {
			s := sandbox{t, vfstest.Paths{FS: disk}, filepath.Join(t.TempDir(), "store")}
			s.ok(s.MakeDir(s.dir))
			test(s)
		})
	}
}

func (s sandbox) path(names ...string) string { return filepath.Join(s.dir, filepath.Join(names...)) }

func (s sandbox) openFolder(names ...string) vfs.Folder {
	s.Helper()
	s.ok(s.MakeDir(s.path(names...)))
	folder, err := s.OpenFolder(s.path(names...))
	s.ok(err)
	s.Cleanup(func() { _ = folder.Close() })
	return folder
}

func (s sandbox) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// fails wants an error that names the path, and matches want unless that is nil.
func (s sandbox) fails(err, want error) {
	s.Helper()
	if err == nil || want != nil && !errors.Is(err, want) || !strings.Contains(err.Error(), s.dir) {
		s.Errorf("got %v, want %v with the path", err, want)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func (s sandbox) create(name, text string) vfs.File {
	s.Helper()
	f, err := s.Create(s.path(name))
	s.ok(err)
	s.Cleanup(func() { _ = f.Close() })
	s.ok(errorOf(f.WriteAt([]byte(text), 0)))
	return f
}

func (s sandbox) put(name, text string) {
	s.Helper()
	s.ok(s.create(name, text).Close())
}

func (s sandbox) holds(name, want string) {
	s.Helper()
	f, err := s.Open(s.path(name))
	s.ok(err)
	defer f.Close()
	got, err := io.ReadAll(io.NewSectionReader(f, 0, math.MaxInt32))
	s.ok(err)
	if size, err := f.Size(); string(got) != want || size != int64(len(want)) || err != nil {
		s.Errorf("%s holds %.40q, size %d, %v; want %.40q, size %d", name, got, size, err, want, len(want))
	}
}

func (s sandbox) lists(want ...string) {
	s.Helper()
	if got, err := s.List(s.dir); !slices.Equal(got, want) || err != nil {
		s.Errorf("listed %q, %v; want %q", got, err, want)
	}
}

func (s sandbox) mapFile(f vfs.File, size int64) vfs.Mapping {
	s.Helper()
	m, err := f.Map(size)
	if s.FS == vfs.Disk && bits.UintSize == 32 {
		s.fails(err, errors.ErrUnsupported)
		s.SkipNow()
	}
	s.ok(err)
	s.Cleanup(func() { s.ok(m.Close()) })
	return m
}

func TestWritesAndTruncatesMatchASlice(t *testing.T) {
	onEveryDisk(t, func(s sandbox) {
		source := rand.NewChaCha8([32]byte{1})
		random := rand.New(source)
		f := s.create("f", "")
		var want []byte
		for i := range 300 {
			offset, data := random.IntN(len(want)+700), make([]byte, 1+random.IntN(2000))
			_, _ = source.Read(data)
			want = append(want, make([]byte, max(0, offset+len(data)-len(want)))...)
			if random.IntN(5) == 0 {
				want = want[:offset]
				s.ok(f.Truncate(int64(offset)))
			} else if n, err := f.WriteAt(data, int64(offset)); n != copy(want[offset:], data) || err != nil {
				s.Fatalf("wrote %d of %d bytes: %v", n, len(data), err)
			}
			if i%50 == 0 {
				s.ok(f.Sync())
			}
			s.holds("f", string(want))
		}
	})
}

func TestEndOfFile(t *testing.T) {
	onEveryDisk(t, func(s sandbox) {
		f := s.create("f", "abcde")
		for _, c := range []struct {
			offset, length int64
			want           string
			err            error
		}{{0, 5, "abcde", nil}, {3, 5, "de", io.EOF}, {5, 1, "", io.EOF}, {1 << 33, 1, "", io.EOF}, {9, 0, "", nil}} {
			p := make([]byte, c.length)
			if n, err := f.ReadAt(p, c.offset); string(p[:n]) != c.want || !errors.Is(err, c.err) {
				s.Errorf("%+v: read %q, %v", c, p[:n], err)
			}
		}
		s.ok(errorOf(f.WriteAt(nil, 99)))
		s.holds("f", "abcde")
	})
}

func TestMissingAndExistingPaths(t *testing.T) {
	onEveryDisk(t, func(s sandbox) {
		s.put("a", "1")
		s.put("b", "2")
		s.ok(s.MakeDir(s.path("d")))
		s.put("d/a", "3")
		here, there := s.openFolder(), s.openFolder("d")
		a, missing, orphan := s.path("a"), s.path("missing"), s.path("missing", "f")
		for _, err := range []error{
			errorOf(s.Open(missing)), errorOf(s.OpenWritable(missing)), errorOf(s.Create(orphan)),
			errorOf(s.List(missing)), errorOf(s.Lock(missing, true)), errorOf(s.Lock(missing, false)),
			s.Remove(missing), s.SyncDir(missing),
			s.Rename(missing, a), s.Rename(a, orphan), there.Link(here, "missing"), errorOf(here.Size("missing")),
		} {
			s.fails(err, fs.ErrNotExist)
		}
		for _, err := range []error{errorOf(s.Create(a)), here.Link(there, "a"), s.MakeDir(a)} {
			s.fails(err, fs.ErrExist)
		}
		s.fails(errorOf(s.OpenFolder(a)), nil)
		s.fails(errorOf(s.OpenWritable(s.dir)), nil)
		s.fails(s.Remove(s.dir), nil)
		s.lists("a", "b", "d")
		s.holds("a", "1")
	})
}

func TestMisusedFile(t *testing.T) {
	onEveryDisk(t, func(s sandbox) {
		f, p := s.create("f", "abc"), []byte("x")
		reader, err := s.Open(s.path("f"))
		s.ok(err)
		for _, err := range []error{
			errorOf(f.ReadAt(p, -1)), errorOf(f.WriteAt(p, -1)), errorOf(f.WriteAt(p, math.MaxInt64)),
			f.Truncate(-1), errorOf(f.Map(-1)), errorOf(f.Map(4)),
			errorOf(reader.WriteAt(p, 0)), reader.Truncate(0),
		} {
			s.fails(err, nil)
		}
		s.ok(reader.Close())
		s.ok(f.Close())
		s.create("heir", "takes the descriptor")
		for _, err := range []error{errorOf(f.ReadAt(p, 0)), errorOf(f.WriteAt(p, 0)), f.Truncate(0), f.Sync(), f.Close()} {
			s.fails(err, fs.ErrClosed)
		}
		s.holds("f", "abc")
		s.holds("heir", "takes the descriptor")
	})
}

func TestRenameLinkAndRemove(t *testing.T) {
	onEveryDisk(t, func(s sandbox) {
		s.put("new", "new")
		s.put("old", "old")
		s.ok(s.Rename(s.path("new"), s.path("old")))
		s.ok(s.openFolder("d").Link(s.openFolder(), "old"))
		s.ok(s.SyncDir(s.dir))
		s.lists("d", "old")

		f, err := s.OpenWritable(s.path("d", "old"))
		s.ok(err)
		s.ok(errorOf(f.WriteAt([]byte("er"), 3)))
		s.ok(f.Close())
		s.holds("old", "newer")
		s.ok(s.Remove(s.path("old")))
		s.holds("d/old", "newer")
		s.lists("d")
	})
}

func TestDirectories(t *testing.T) {
	onEveryDisk(t, func(s sandbox) {
		s.ok(s.MakeDir(s.path("a", "b") + string(filepath.Separator)))
		s.put("a/b/f", "deep")
		s.ok(s.MakeDir(s.path("a", "b")))
		s.fails(s.MakeDir(s.path("a", "b", "f", "c")), nil)
		s.fails(s.Rename(s.path("a"), s.path("a", "b", "c")), nil)
		s.fails(s.openFolder().Rename(filepath.Join("a", "b", "f"), "a"), nil)
		s.ok(s.Rename(s.path("a"), s.path("z")))
		s.lists("z")
		s.holds("z/b/f", "deep")
	})
}

func TestFolderStaysItselfWhenAnotherTakesItsPath(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows lets nobody rename an open folder")
	}
	onEveryDisk(t, func(s sandbox) {
		folder := s.openFolder("d")
		s.put("d/old", "ours")
		s.ok(s.Rename(s.path("d"), s.path("aside")))
		s.ok(s.MakeDir(s.path("d")))
		s.put("d/old", "theirs")

		f, err := folder.Create("new", "old")
		s.ok(err)
		s.ok(errors.Join(errorOf(f.WriteAt([]byte("newer"), 0)), f.Close(), folder.Rename("new", "old")))
		s.ok(errors.Join(folder.Sync(), folder.SyncParent(), folder.Lock(false)))
		s.holds("aside/old", "newer")
		s.fails(errorOf(s.Lock(s.path("aside"), true)), vfs.ErrLocked)
		if size, err := folder.Size("old"); size != 5 || err != nil {
			s.Errorf("the size is %d, %v", size, err)
		}
		s.ok(folder.Remove("old"))
		if names, err := folder.List(); len(names) != 0 || err != nil {
			s.Errorf("the folder lists %q, %v", names, err)
		}
		s.holds("d/old", "theirs")
	})
}

func TestLocks(t *testing.T) {
	onEveryDisk(t, func(s sandbox) {
		first, err := s.Lock(s.dir, true)
		s.ok(err)
		second, err := s.Lock(s.dir, true)
		s.ok(err)
		s.lists()
		s.ok(first.Close())
		_ = first.Close() // must not release the second
		s.fails(errorOf(s.Lock(s.dir, false)), vfs.ErrLocked)
		s.ok(second.Close())

		for range 2 {
			writer, err := s.Lock(s.dir, false)
			s.ok(err)
			s.fails(errorOf(s.Lock(s.dir, true)), vfs.ErrLocked)
			s.fails(errorOf(s.Lock(s.dir+string(filepath.Separator)+".", false)), vfs.ErrLocked)
			s.ok(writer.Close())
		}
	})
}

func TestMappingOutlivesItsFile(t *testing.T) {
	onEveryDisk(t, func(s sandbox) {
		text := strings.Repeat("0123456789", 30_000)
		f := s.create("f", text+"unmapped")
		m := s.mapFile(f, int64(len(text)))
		if empty := s.mapFile(f, 0); len(empty.Bytes()) != 0 {
			s.Error("an empty mapping has bytes")
		}
		s.ok(errorOf(f.WriteAt(make([]byte, 1<<20), int64(len(text)))))

		edges := []int64{math.MinInt64, -1, 0, 1, 4097, int64(len(text)), math.MaxInt64}
		for _, offset := range edges {
			for _, length := range edges {
				m.Prefetch(offset, length)
				f.Prefetch(offset, length)
				f.StartWriteback(offset, length)
			}
		}
		s.ok(f.Close())
		if runtime.GOOS != "windows" {
			s.ok(s.Remove(s.path("f")))
		}
		if got := m.Bytes(); string(got) != text || cap(got) != len(text) {
			s.Errorf("the mapping holds %.40q, length %d, capacity %d", got, len(got), cap(got))
		}
	})
}

func TestConcurrentReadsAndWrites(t *testing.T) {
	onEveryDisk(t, func(s sandbox) {
		const writers, rounds, recordBytes = 4, 200, 300
		f := s.create("f", "head")
		m := s.mapFile(f, 4)
		var group sync.WaitGroup
		for writer := range writers {
			group.Go(func() {
				want, got := bytes.Repeat([]byte{byte(1 + writer)}, recordBytes), make([]byte, recordBytes)
				for round := range rounds {
					offset := int64(4 + (round*writers+writer)*recordBytes)
					err := errors.Join(errorOf(f.WriteAt(want, offset)), errorOf(f.ReadAt(got, offset)), errorOf(s.List(s.dir)))
					if err != nil || !bytes.Equal(got, want) || string(m.Bytes()) != "head" {
						s.Errorf("at %d: read %v, mapped %q, %v", offset, got, m.Bytes(), err)
						return
					}
				}
			})
		}
		group.Wait()
	})
}
