package guard

import (
	"context"
	"net"
	"sync"
	"time"
)

// listener closes at once the connections that are over the limit.
type listener struct {
	net.Listener
	server *Server
}

func (l listener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if l.server.connections.take(1, l.server.limits.Connections) {
			open, cancel := context.WithCancel(context.Background())
			closed := sync.OnceFunc(func() {
				cancel()
				l.server.connections.Add(-1)
			})
			return &connection{Conn: conn, open: open, closed: closed}, nil
		}
		conn.Close()
	}
}

type connection struct {
	net.Conn
	open   context.Context
	closed func()
}

func (c *connection) Close() error {
	c.closed()
	return c.Conn.Close()
}

// localAddress leads back to its connection, which gRPC does not hand to a call.
type localAddress struct {
	net.Addr
	connection *connection
}

func (c *connection) LocalAddr() net.Addr { return localAddress{c.Conn.LocalAddr(), c} }

// holdCharge keeps the charge for a response until released is called or the
// connection closes. If neither has happened within limit, it closes the connection,
// which is the only way to take the bytes back from the transport.
func (c *connection) holdCharge(budget *gauge, bytes int64, limit time.Duration) (released func()) {
	refund := func() { budget.Add(-bytes) }
	overdue := time.AfterFunc(limit, func() { c.Close() })
	cancelRefund := context.AfterFunc(c.open, refund)
	return func() {
		overdue.Stop()
		if cancelRefund() {
			refund()
		}
	}
}
