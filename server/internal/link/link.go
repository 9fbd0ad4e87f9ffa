// Package link times a connection between members by its progress, so that a
// message of any size crosses a link of any speed, and a dead link is noticed.
//
// The sender of a long message cannot see that progress, since buffers along the
// way may hold minutes of its bytes. The receiver can. So each end sends
// something every second, if only an empty frame, and closes the connection once
// it has waited for [Silence] and received nothing.
//
// A frame is its size as a big-endian u16, and then that many bytes.
package link

import (
	"bufio"
	"context"
	"encoding/binary"
	"io"
	"math"
	"net"
	"slices"
	"sync"
	"time"
)

const (
	// Silence is how long a connection may carry nothing before it is closed.
	Silence = 10 * time.Second

	keepalivePeriod = time.Second
	headerBytes     = 2

	maxPayloadBytes = math.MaxUint16
)

// Socket is the connection beneath TLS. Progress is measured there, because TLS
// gives out nothing until it has a whole record.
type Socket struct {
	net.Conn
	timed bool
}

// NewSocket returns a socket that acts like conn until [Socket.Framed] is called.
func NewSocket(conn net.Conn) *Socket { return &Socket{Conn: conn} }

func (s *Socket) Read(p []byte) (int, error) {
	if s.timed {
		if err := s.SetReadDeadline(time.Now().Add(Silence)); err != nil {
			return 0, err
		}
	}
	return s.Conn.Read(p)
}

// Framed takes over conn, which is s or TLS on s, once both ends have agreed on
// frames. No read of conn may be under way.
func (s *Socket) Framed(conn net.Conn) net.Conn {
	s.timed = true
	payloads, sink := net.Pipe()
	f := &framed{Conn: conn, socket: s, payloads: payloads}
	f.open, f.end = context.WithCancelCause(context.Background())
	go f.receive(sink)
	go f.keepAlive()
	return f
}

// framed is a connection that carries its bytes in frames. It reads them in a
// goroutine of its own, so that silence also ends a write that is blocked.
type framed struct {
	net.Conn
	socket   *Socket
	payloads net.Conn
	open     context.Context
	end      context.CancelCauseFunc

	writing sync.Mutex
	frame   []byte
}

// receive passes payloads on to Read until the connection fails.
func (f *framed) receive(sink net.Conn) {
	defer sink.Close()
	from := bufio.NewReaderSize(f.Conn, headerBytes+math.MaxUint16)
	for {
		if err := passFrame(sink, from); err != nil {
			f.end(err)
			f.socket.Close()
			return
		}
	}
}

func passFrame(to io.Writer, from *bufio.Reader) error {
	header, err := from.Peek(headerBytes)
	if err != nil {
		return err
	}
	frame, err := from.Peek(headerBytes + int(binary.BigEndian.Uint16(header)))
	if err == nil && len(frame) > headerBytes {
		_, err = to.Write(frame[headerBytes:])
	}
	if err == nil {
		_, err = from.Discard(len(frame))
	}
	return err
}

// keepAlive sends empty frames. It skips one while a write is under way, which
// serves as well.
func (f *framed) keepAlive() {
	for tick := time.Tick(keepalivePeriod); ; {
		select {
		case <-tick:
			if f.writing.TryLock() {
				_ = f.writeFrame(nil) // A broken connection shows in receive.
				f.writing.Unlock()
			}
		case <-f.open.Done():
			return
		}
	}
}

func (f *framed) Read(p []byte) (int, error) {
	n, err := f.payloads.Read(p)
	return n, f.explain(err)
}

func (f *framed) Write(p []byte) (written int, err error) {
	f.writing.Lock()
	defer f.writing.Unlock()
	for payload := range slices.Chunk(p, maxPayloadBytes) {
		if err := f.writeFrame(payload); err != nil {
			return written, f.explain(err)
		}
		written += len(payload)
	}
	return written, nil
}

func (f *framed) writeFrame(payload []byte) error {
	f.frame = append(binary.BigEndian.AppendUint16(f.frame[:0], uint16(len(payload))), payload...)
	_, err := f.Conn.Write(f.frame)
	return err
}

// explain replaces the error of a call with the reason why the connection ended.
func (f *framed) explain(err error) error {
	if err != nil && f.open.Err() != nil {
		return context.Cause(f.open)
	}
	return err
}

func (f *framed) SetReadDeadline(t time.Time) error {
	return f.explain(f.payloads.SetReadDeadline(t))
}

func (f *framed) SetDeadline(t time.Time) error {
	if err := f.SetReadDeadline(t); err != nil {
		return err
	}
	return f.SetWriteDeadline(t)
}

func (f *framed) Close() error {
	f.end(net.ErrClosed)
	f.payloads.Close()
	return f.Conn.Close()
}
