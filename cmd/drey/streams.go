package main

import (
	"context"
	"io"
	"sync/atomic"

	"github.com/dreydb/drey/internal/cli"
)

// standardStream is the FILE that stands for standard input or output.
const standardStream = "-"

func fileArgument(args []string) string {
	if len(args) < 2 {
		return standardStream
	}
	return args[1]
}

// meteredWriter counts bytes, and fails once ctx has ended.
type meteredWriter struct {
	ctx  context.Context
	to   io.Writer
	done *atomic.Int64
}

func (w meteredWriter) Write(data []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	w.done.Add(int64(len(data)))
	return w.to.Write(data)
}

// meteredReader counts bytes, and stops waiting for them when ctx ends.
type meteredReader struct {
	ctx  context.Context
	from io.Reader
	done *atomic.Int64
	buf  []byte // an abandoned read may still fill it, so it is not the caller's
}

func (r *meteredReader) Read(data []byte) (int, error) {
	if len(r.buf) < len(data) {
		r.buf = make([]byte, len(data))
	}
	buf := r.buf[:len(data)]
	n, err := cli.Await(r.ctx, func() (int, error) { return r.from.Read(buf) })
	r.done.Add(int64(n))
	return copy(data, buf[:n]), err
}
