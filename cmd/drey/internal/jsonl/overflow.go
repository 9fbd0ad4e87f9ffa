package jsonl

import (
	"io"

	"github.com/dreydb/drey/cmd/drey/internal/content"
)

// A StageFunc takes in a value that is too large to keep in memory.
type StageFunc func(io.Reader) (content.Input, error)

// An overflow is such a value, while a collector decodes it. The scanner pushes bytes
// and the store pulls them, so a pipe joins the two.
type overflow struct {
	to   *io.PipeWriter
	done chan struct{}
	// These are set once done is closed.
	value content.Input
	err   error
}

func startOverflow(stage StageFunc) *overflow {
	from, to := io.Pipe()
	o := &overflow{to: to, done: make(chan struct{})}
	go func() {
		defer close(o.done)
		o.value, o.err = stage(from)
		from.CloseWithError(o.err) // which fails the next write
	}()
	return o
}

func (o *overflow) write(piece []byte) error {
	_, err := o.to.Write(piece)
	return err
}

// finish ends the value, or gives it up if its text has failed with err.
func (o *overflow) finish(err error) (content.Input, error) {
	o.to.CloseWithError(err)
	<-o.done
	if err != nil {
		return content.Input{}, err
	}
	return o.value, o.err
}
