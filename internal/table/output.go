package table

import "github.com/dreydb/drey/internal/files"

// output carries finished bytes to the disk while the builder makes the next.
// It has at most one write and one sync under way, and keeps the first failure.
type output struct {
	overlap          bool // if not, all is done at once, in a fixed order
	spare            []byte
	writing, syncing chan error
	err              error
}

func (o *output) start(pending *chan error, work func() error) {
	done := make(chan error, 1)
	*pending = done
	if o.overlap {
		go func() { done <- work() }()
	} else {
		done <- work()
	}
}

func (o *output) await(pending *chan error) {
	if *pending != nil {
		if err := <-*pending; o.err == nil {
			o.err = err
		}
		*pending = nil
	}
}

// write writes the first size bytes of buf, and returns the others in another buffer.
func (o *output) write(file *files.Writer, buf []byte, size int) []byte {
	o.await(&o.writing)
	if o.err == nil {
		o.start(&o.writing, func() error { return file.Write(buf[:size]) })
	}
	rest := append(o.spare[:0], buf[size:]...)
	o.spare = buf
	return rest
}

// finish syncs and closes the file, unless it reports a failure.
func (o *output) finish(file *files.Writer) error {
	if o.drain() == nil {
		o.start(&o.syncing, func() error {
			defer file.Close()
			return file.Sync()
		})
	}
	return o.err
}

func (o *output) drain() error {
	o.await(&o.syncing) // first, since its failure is the graver
	o.await(&o.writing)
	return o.err
}
