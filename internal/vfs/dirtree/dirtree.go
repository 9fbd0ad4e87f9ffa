// Package dirtree holds the rules for names that the simulated disks share:
// how a path is found, and what may be added, removed, renamed or locked.
// Callers do their own locking, and add the path to errors.
package dirtree

import (
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

var (
	errNotDir = errors.New("not a directory")
	errIsDir  = errors.New("is a directory")
)

// Node is a file or a directory. Paths start from the node whose method is
// called, which "/", "." and "" all name.
type Node[T any] struct {
	Value    T
	Children map[string]*Node[T] // nil for a file

	// Removed is set on a directory that has lost its name, and so takes no more.
	Removed bool

	locks     int
	exclusive bool // meaningful while there are locks
	holders   map[*ByteLocks]struct{}
}

// NewDir returns an empty directory.
func NewDir[T any]() *Node[T] { return &Node[T]{Children: map[string]*Node[T]{}} }

// IsDir reports whether n is a directory.
func (n *Node[T]) IsDir() bool { return n.Children != nil }

// Names lists a directory in order.
func (n *Node[T]) Names() []string { return slices.Sorted(maps.Keys(n.Children)) }

// Entry is a name in a directory.
type Entry[T any] struct {
	Dir  *Node[T]
	Name string
	Node *Node[T] // nil if the name is free
}

// Set gives the name to node, or frees it if node is nil.
func (e Entry[T]) Set(node *Node[T]) {
	if node == nil {
		delete(e.Dir.Children, e.Name)
	} else {
		e.Dir.Children[e.Name] = node
	}
}

func split(path string) []string {
	names := strings.Split(filepath.Clean(path[len(filepath.VolumeName(path)):]), string(filepath.Separator))
	return slices.DeleteFunc(names, func(name string) bool { return name == "" || name == "." })
}

func (n *Node[T]) descend(names []string) (*Node[T], error) {
	for _, name := range names {
		n = n.Children[name]
		if n == nil {
			return nil, fs.ErrNotExist
		}
		if !n.IsDir() {
			return nil, errNotDir
		}
	}
	return n, nil
}

func (n *Node[T]) entry(path string) (Entry[T], error) {
	names := split(path)
	if len(names) == 0 {
		return Entry[T]{}, errIsDir
	}
	dir, err := n.descend(names[:len(names)-1])
	if err != nil {
		return Entry[T]{}, err
	}
	name := names[len(names)-1]
	return Entry[T]{dir, name, dir.Children[name]}, nil
}

func (n *Node[T]) existing(path string) (Entry[T], error) {
	entry, err := n.entry(path)
	if err == nil && entry.Node == nil {
		err = fs.ErrNotExist
	}
	return entry, err
}

// Dir finds a directory.
func (n *Node[T]) Dir(path string) (*Node[T], error) { return n.descend(split(path)) }

// Parent finds the directory under n that holds child, or returns nil.
func (n *Node[T]) Parent(child *Node[T]) *Node[T] {
	for _, name := range n.Names() {
		next := n.Children[name]
		if next == child {
			return n
		}
		if parent := next.Parent(child); parent != nil {
			return parent
		}
	}
	return nil
}

// File finds a file.
func (n *Node[T]) File(path string) (*Node[T], error) {
	entry, err := n.existing(path)
	if err == nil && entry.Node.IsDir() {
		err = errIsDir
	}
	return entry.Node, err
}

// Free finds a name that is not yet taken.
func (n *Node[T]) Free(path string) (Entry[T], error) {
	entry, err := n.entry(path)
	switch {
	case entry.Node != nil:
		err = fs.ErrExist
	case err == nil && entry.Dir.Removed:
		err = fs.ErrNotExist
	}
	return entry, err
}

// Removable finds a file or an empty directory.
func (n *Node[T]) Removable(path string) (Entry[T], error) {
	entry, err := n.existing(path)
	if err == nil && len(entry.Node.Children) > 0 {
		err = fs.ErrExist
	}
	return entry, err
}

// Renamable finds both ends of a rename. If they hold the same node, the
// rename must do nothing.
func (n *Node[T]) Renamable(from, to string) (source, target Entry[T], err error) {
	source, err = n.existing(from)
	if err != nil {
		return source, target, err
	}
	target, err = n.entry(to)
	switch outer, inner := split(from), split(to); {
	case err != nil:
	case target.Node != nil && target.Node.IsDir():
		err = fs.ErrExist
	case target.Node != nil && source.Node.IsDir():
		err = errNotDir
	case len(inner) > len(outer) && slices.Equal(inner[:len(outer)], outer):
		err = fs.ErrInvalid
	}
	return source, target, err
}

// MakeDir calls add for each directory that is missing along path. Add must
// give the entry's name to the new directory.
func (n *Node[T]) MakeDir(path string, add func(Entry[T], *Node[T])) error {
	for _, name := range split(path) {
		if n.Children[name] == nil {
			add(Entry[T]{Dir: n, Name: name}, NewDir[T]())
		}
		n = n.Children[name]
		if !n.IsDir() {
			return fs.ErrExist
		}
	}
	return nil
}

// TryLock reports whether it could claim n.
func (n *Node[T]) TryLock(shared bool) bool {
	if n.locks > 0 && (n.exclusive || !shared) {
		return false
	}
	n.locks++
	n.exclusive = !shared
	return true
}

// Unlock ends one claim.
func (n *Node[T]) Unlock() { n.locks-- }
