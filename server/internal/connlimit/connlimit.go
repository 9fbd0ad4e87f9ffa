// Package connlimit bounds the connections on a port without letting idle ones
// keep others out. At the limit, a new connection takes the place of the one that
// has been silent for longest. A limit that refuses or queues newcomers would
// leave the port to whoever filled it first.
package connlimit

import (
	"net"
	"sync"
	"sync/atomic"
)

// Pool is a bounded set of open connections. Any number of goroutines may use it.
type Pool struct {
	limit int

	mu    sync.Mutex
	conns map[*Conn]struct{}
}

// NewPool returns a pool for at most limit connections, which must be above zero.
func NewPool(limit int) *Pool { return &Pool{limit: limit, conns: map[*Conn]struct{}{}} }

// events orders the arrivals and reads of all connections, as a clock with no ties.
var events atomic.Uint64

// Conn is a connection in a pool, which it leaves when it is closed.
type Conn struct {
	net.Conn
	pool      atomic.Pointer[Pool]
	lastEvent atomic.Uint64
}

// Admit puts conn in the pool, and closes another if the pool is full.
func (p *Pool) Admit(conn net.Conn) *Conn {
	c := &Conn{Conn: conn}
	c.lastEvent.Store(events.Add(1))
	c.MoveTo(p)
	return c
}

// MoveTo takes c out of its pool and admits it to p.
func (c *Conn) MoveTo(p *Pool) {
	if old := c.pool.Swap(p); old != nil {
		old.remove(c)
	}
	if evicted := p.add(c); evicted != nil {
		evicted.Close()
	}
}

func (p *Pool) add(c *Conn) (evicted *Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.conns) >= p.limit {
		for other := range p.conns {
			if evicted == nil || other.lastEvent.Load() < evicted.lastEvent.Load() {
				evicted = other
			}
		}
		delete(p.conns, evicted)
	}
	p.conns[c] = struct{}{}
	return evicted
}

func (p *Pool) remove(c *Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.conns, c)
}

func (c *Conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.lastEvent.Store(events.Add(1))
	}
	return n, err
}

// Close closes the connection and frees its place.
func (c *Conn) Close() error {
	c.pool.Load().remove(c)
	return c.Conn.Close()
}

// Listener admits all that l accepts to a pool of its own.
func Listener(l net.Listener, limit int) net.Listener { return listener{l, NewPool(limit)} }

type listener struct {
	net.Listener
	pool *Pool
}

func (l listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return l.pool.Admit(conn), nil
}
