package shortage

import (
	"errors"
	"io/fs"
	"net"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyAShortageIsWaitedFor(t *testing.T) {
	for cause, want := range map[error]time.Duration{syscall.EIO: 0, syscall.ENOSPC: 0, syscall.EMFILE: patience} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			err := Retry(t.Context(), func() error { return &fs.PathError{Op: "open", Err: cause} })
			if !errors.Is(err, cause) || time.Since(start) != want {
				t.Errorf("got %v after %v, want %v after %v", err, time.Since(start), cause, want)
			}
		})
	}
}

type starvedListener struct {
	net.Listener
	until time.Time
}

func (l starvedListener) Accept() (net.Conn, error) {
	if time.Now().Before(l.until) {
		return nil, &net.OpError{Op: "accept", Err: syscall.ENOMEM}
	}
	return nil, net.ErrClosed
}

func TestListenerOutlastsAnyShortage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if _, err := Listener(starvedListener{until: time.Now().Add(3 * patience)}).Accept(); !errors.Is(err, net.ErrClosed) {
			t.Fatalf("got %v", err)
		}
	})
}
