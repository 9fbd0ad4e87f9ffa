package link

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

func frame(conn net.Conn) net.Conn {
	socket := NewSocket(conn)
	return socket.Framed(socket)
}

// slowLink takes in any amount at once, and delivers 100 bytes a second to far.
func slowLink(t *testing.T) (near, far net.Conn) {
	near, entry := net.Pipe()
	exit, far := net.Pipe()
	queue := make(chan []byte, 1<<16)
	go func() {
		defer close(queue)
		for {
			chunk := make([]byte, 100)
			n, err := entry.Read(chunk)
			if err != nil {
				return
			}
			queue <- chunk[:n]
		}
	}()
	go func() {
		for chunk := range queue {
			select {
			case <-time.After(time.Duration(len(chunk)) * 10 * time.Millisecond):
				_, _ = exit.Write(chunk)
			case <-t.Context().Done():
			}
		}
	}()
	go func() { _, _ = io.Copy(entry, exit) }()
	t.Cleanup(func() {
		entry.Close()
		exit.Close()
	})
	return near, far
}

func TestRequestOutlastsSlowLinkAndSlowAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := slowLink(t)
		caller, callee := frame(near), frame(far)
		defer caller.Close()
		request := make([]byte, 3*maxPayloadBytes/2)
		_, _ = rand.NewChaCha8([32]byte{}).Read(request)
		go func() {
			defer callee.Close()
			received := make([]byte, len(request))
			if _, err := io.ReadFull(callee, received); err != nil || !bytes.Equal(received, request) {
				t.Errorf("the request came altered (%v)", err)
			}
			time.Sleep(10 * Silence)
			_, _ = callee.Write([]byte("done"))
		}()
		if _, err := caller.Write(request); err != nil {
			t.Fatal(err)
		}
		answer := make([]byte, 4)
		if _, err := io.ReadFull(caller, answer); string(answer) != "done" {
			t.Fatalf("the answer is %q (%v)", answer, err)
		}
	})
}

func TestSilenceEndsEveryCall(t *testing.T) {
	for name, call := range map[string]func(net.Conn, []byte) (int, error){"read": net.Conn.Read, "write": net.Conn.Write} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				near, _ := net.Pipe()
				conn, start := frame(near), time.Now()
				defer conn.Close()
				if _, err := call(conn, make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) || time.Since(start) != Silence {
					t.Fatalf("got %v after %v", err, time.Since(start))
				}
			})
		})
	}
}

func TestPlainWaitsLongerAfterALargerRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		defer near.Close()
		go func() { _, _ = io.Copy(io.Discard, far) }()
		conn := Plain(near)
		for _, silences := range []int{5, 1} {
			start := time.Now()
			if _, err := conn.Write(make([]byte, silences*bytesPerSilence-1)); err != nil {
				t.Fatal(err)
			}
			if _, err := conn.Read(make([]byte, 1)); err == nil || time.Since(start) != time.Duration(silences)*Silence {
				t.Fatalf("got %v after %v, want a timeout after %d silences", err, time.Since(start), silences)
			}
		}
	})
}
