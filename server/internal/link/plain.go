package link

import (
	"net"
	"time"
)

// bytesPerSilence is the least that a link without frames is expected to carry
// in the time of [Silence].
const bytesPerSilence = 256 << 10

// Plain times the requests on a connection to a member that knows no frames, and
// so shows no progress. The time for an answer grows with the size of the request.
// Only one goroutine at a time may use the connection.
func Plain(conn net.Conn) net.Conn { return &plain{Conn: conn} }

type plain struct {
	net.Conn
	unanswered int64 // the bytes written since the last read
}

func (c *plain) Write(p []byte) (int, error) {
	c.unanswered += int64(len(p))
	allowance := Silence * time.Duration(1+c.unanswered/bytesPerSilence)
	if err := c.SetDeadline(time.Now().Add(allowance)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

func (c *plain) Read(p []byte) (int, error) {
	c.unanswered = 0
	return c.Conn.Read(p)
}
