package row

// Arena hands out memory for keys and values that no file holds as they are. It
// never reuses any unless it is told to, so what it gives stays valid for as long as
// it is referred to, and a long scan holds no more than its caller keeps. The zero
// value is ready.
type Arena struct {
	chunk []byte
	used  int
}

// Chunks double between these sizes, so that a single read takes little.
const minChunkBytes, maxChunkBytes = 128, 16 << 10

// Room returns at least size bytes to write to. They are valid until the next call,
// except for those that it takes.
func (a *Arena) Room(size int) []byte {
	if size > len(a.chunk)-a.used {
		a.grow(size)
	}
	return a.chunk[a.used:]
}

func (a *Arena) grow(size int) {
	a.chunk, a.used = make([]byte, max(size, min(2*len(a.chunk), maxChunkBytes), minChunkBytes)), 0
}

// Take returns the first size bytes of the last Room, with no spare capacity.
func (a *Arena) Take(size int) []byte {
	a.Keep(size)
	return a.chunk[a.used-size : a.used : a.used]
}

// Keep is Take for a caller who has the bytes already.
func (a *Arena) Keep(size int) { a.used += size }

// Recycle ends the life of all that was taken, so that its memory may be used again.
func (a *Arena) Recycle() { a.used = 0 }
