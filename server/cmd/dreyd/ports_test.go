package main

import (
	"encoding/binary"
	"io"
	"net"
	"sync/atomic"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/dreydb/drey/server/internal/peerpb"
)

// idle opens connections that say nothing after what open does, and returns the
// number of them that the server has not closed.
func idle(t *testing.T, address string, count int, open func(net.Conn)) *atomic.Int64 {
	held := new(atomic.Int64)
	for range count {
		conn, err := net.Dial("tcp", address)
		must(t, err)
		t.Cleanup(func() { conn.Close() })
		open(conn)
		held.Add(1)
		go func() {
			_, _ = io.Copy(io.Discard, conn)
			held.Add(-1)
		}()
	}
	return held
}

// greetAsMember has the member named n0 accept conn for Raft.
func greetAsMember(t *testing.T, conn net.Conn) {
	t.Helper()
	greeting, err := proto.Marshal(&peerpb.Greeting{Raft: true, To: "n0"})
	must(t, err)
	_, err = conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(greeting))), greeting...))
	must(t, err)
	var refusalBytes uint16
	if err := binary.Read(conn, binary.BigEndian, &refusalBytes); err != nil || refusalBytes > 0 {
		t.Fatalf("the greeting was refused (%v)", err)
	}
}

func TestIdleConnectionsKeepNoMemberOut(t *testing.T) {
	t.Parallel()
	const limit = 256
	c := startCluster(t, 2)
	crowded, other := c.members[0], c.members[1]
	other.kill()
	idle(t, crowded.peerAddress, limit+20, func(net.Conn) {})
	greeted := idle(t, crowded.peerAddress, limit+20, func(conn net.Conn) { greetAsMember(t, conn) })
	eventually(t, "the member keeps to its limit", func() bool { return greeted.Load() <= limit })
	other.start()
	c.awaitVoters()
	put(t, c.dial(), "key", "value")
	c.wantEqualHashes()
}

func TestIdleConnectionsKeepNoScrapeOut(t *testing.T) {
	t.Parallel()
	const limit = 64
	address := freeAddress(t)
	server := metered{startLone(t, "--metrics", address), "http://" + address + "/metrics"}
	// After a request, the server would leave a connection open for two minutes.
	held := idle(t, address, limit+20, func(conn net.Conn) {
		_, err := io.WriteString(conn, "GET /nothing HTTP/1.1\r\nHost: dreyd\r\n\r\n")
		must(t, err)
	})
	eventually(t, "the server keeps to its limit", func() bool { return held.Load() <= limit })
	server.await("dreyd_connections", 0)
}
