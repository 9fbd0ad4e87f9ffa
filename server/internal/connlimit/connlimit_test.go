package connlimit

import (
	"net"
	"slices"
	"testing"
)

type fakeConn struct {
	net.Conn
	close func()
}

func (fakeConn) Read(p []byte) (int, error) { return len(p), nil }

func (c fakeConn) Close() error {
	c.close()
	return nil
}

func TestLongestSilenceMakesRoom(t *testing.T) {
	pool := NewPool(2)
	var closed []string
	admit := func(name string) *Conn {
		return pool.Admit(fakeConn{close: func() { closed = append(closed, name) }})
	}
	busy := admit("busy")
	admit("idle")
	_, _ = busy.Read(make([]byte, 1))
	admit("moved").MoveTo(NewPool(1))
	admit("brief").Close()
	admit("last")
	if want := []string{"idle", "brief"}; !slices.Equal(closed, want) {
		t.Fatalf("closed %v, want %v", closed, want)
	}
}
