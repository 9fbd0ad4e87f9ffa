package faulty

import (
	"maps"
	"slices"
)

// CrashImage returns a new disk that holds what might be found after a power
// cut at this moment. Each variant is another outcome: 0 loses all that is
// unsynced, 1 keeps it all, and the rest are drawn from the seed.
//
// An image has no hook, faults, locks or open files, and counts steps afresh.
// Taking one leaves d running, and copies only files with unsynced writes.
func (d *Disk) CrashImage(variant uint64) *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	c := d.newCopier(variant)
	c.copyFile = func(f *inode) *inode {
		data := c.wreck(f, variant)
		size := int64(len(data.bytes))
		// What an undone truncation brings back takes up space again.
		allocated := min(size, f.allocated)
		if size > int64(len(f.cache.bytes)) {
			allocated = size
		}
		return &inode{id: f.id, cache: data.share(), durable: data, allocated: allocated}
	}
	c.copyDir = func(from, to *node) {
		children := make(map[string]*node, len(from.Children))
		maps.Copy(children, from.Value.synced)
		for _, change := range from.Value.changes {
			if change.durable || variant == 1 || variant > 1 && mix(c.seed, change.id)%2 == 0 {
				change.apply(children)
			}
		}
		to.Children = c.copyChildren(children)
		to.Value.synced = maps.Clone(to.Children)
	}
	return c.finish(d.root)
}

// KillImage returns a new disk as the next process would find it if this one
// were killed now. Reads see every write, but what is unsynced stays unsynced,
// so a CrashImage of the result can still lose it. See CrashImage for the rest.
func (d *Disk) KillImage() *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	c := d.newCopier(0)
	c.copyFile = func(f *inode) *inode {
		return &inode{
			id: f.id, cache: f.cache.share(), durable: f.durable.share(),
			edits: slices.Clip(f.edits), allocated: f.allocated,
		}
	}
	c.copyDir = func(from, to *node) {
		to.Children = c.copyChildren(from.Children)
		to.Value = state{synced: c.copyChildren(from.Value.synced), changes: slices.Clone(from.Value.changes)}
		for i, change := range to.Value.changes {
			to.Value.changes[i].node = c.copyNode(change.node)
		}
	}
	return c.finish(d.root)
}

// A copier builds an image, copying each node once so that links stay links.
type copier struct {
	image    *Disk
	seed     uint64
	copies   map[*node]*node
	copyFile func(*inode) *inode
	copyDir  func(from, to *node)
}

func (d *Disk) newCopier(variant uint64) *copier {
	seed := mix(mix(d.options.Seed, uint64(d.steps)), variant)
	image := &Disk{options: d.options, lastID: d.lastID, capacity: d.capacity}
	image.options.Seed = seed
	return &copier{image: image, seed: seed, copies: map[*node]*node{}}
}

func (c *copier) wreck(f *inode, variant uint64) buffer {
	if variant == 0 || len(f.edits) == 0 {
		return f.durable.share()
	}
	random, h := newRandom(c.seed, f.id), unharmed
	if variant > 1 && random.IntN(4) > 0 {
		h = harms[random.IntN(len(harms))]
	}
	return f.wreck(h, random)
}

func (c *copier) copyNode(from *node) *node {
	to := c.copies[from]
	if to == nil {
		to = &node{}
		c.copies[from] = to
		if from.IsDir() {
			c.copyDir(from, to)
		} else {
			to.Value.file = c.copyFile(from.Value.file)
		}
	}
	return to
}

func (c *copier) copyChildren(from map[string]*node) map[string]*node {
	to := make(map[string]*node, len(from))
	for name, child := range from {
		to[name] = c.copyNode(child)
	}
	return to
}

// finish copies the tree, and counts the links and space of what it names.
func (c *copier) finish(root *node) *Disk {
	c.image.root = c.copyNode(root)
	c.count(c.image.root, map[*node]bool{})
	return c.image
}

// count visits a directory once, even if a half-synced rename left it two names.
func (c *copier) count(dir *node, seen map[*node]bool) {
	seen[dir] = true
	for _, child := range dir.Children {
		if file := child.Value.file; file != nil {
			file.links++
			if file.links == 1 {
				c.image.usage.Bytes += file.allocated
			}
		} else if !seen[child] {
			c.count(child, seen)
		}
	}
}
