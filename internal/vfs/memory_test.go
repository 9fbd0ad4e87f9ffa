package vfs

import (
	"slices"
	"testing"
)

func TestMemoryRootHasThreeNames(t *testing.T) {
	disk := NewMemory()
	if _, err := openFolder(t, disk, "").Create("f", ""); err != nil {
		t.Fatal(err)
	}
	for _, root := range []string{"", ".", "/"} {
		if names, err := openFolder(t, disk, root).List(); err != nil || !slices.Equal(names, []string{"f"}) {
			t.Errorf("%q lists %q, %v", root, names, err)
		}
	}
}

func TestMemoryFileRarelyMoves(t *testing.T) {
	f, err := openFolder(t, NewMemory(), "").Create("f", "")
	if err != nil {
		t.Fatal(err)
	}
	file := f.(*memoryFile)
	const size = 1<<12 + 1
	moves := 0
	for offset := range int64(size) {
		before := cap(file.data)
		if _, err := f.WriteAt([]byte{1}, offset); err != nil {
			t.Fatal(err)
		}
		if cap(file.data) != before {
			moves++
		}
	}
	if moves > 14 {
		t.Errorf("%d appends moved the file %d times", size, moves)
	}

	file.trim()
	if cap(file.data) != size {
		t.Errorf("%d bytes keep a capacity of %d", size, cap(file.data))
	}
	if m, err := f.Map(size); err != nil || &m.Bytes()[0] != &file.data[0] {
		t.Errorf("the mapping is not the file's own array: %v", err)
	}
}
