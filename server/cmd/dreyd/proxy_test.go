package main

import (
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// proxy passes connections on, until it is told to lose what they carry.
type proxy struct {
	address                   string
	loseRequests, loseReplies atomic.Bool
	rate                      atomic.Int64 // the bytes a second that each connection carries each way, or 0 for any

	mu    sync.Mutex
	conns []net.Conn
}

func newProxy(t testing.TB, target string) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	p := &proxy{address: listener.Addr().String()}
	t.Cleanup(func() {
		listener.Close()
		p.heal()
	})
	go func() {
		for {
			caller, err := listener.Accept()
			if err != nil {
				return
			}
			callee, err := net.Dial("tcp", target)
			if err != nil {
				caller.Close()
				continue
			}
			p.mu.Lock()
			p.conns = append(p.conns, caller, callee)
			p.mu.Unlock()
			go p.pass(caller, callee, &p.loseRequests)
			go p.pass(callee, caller, &p.loseReplies)
		}
	}()
	return p
}

func (p *proxy) pass(from, to net.Conn, lose *atomic.Bool) {
	defer to.Close()
	buffer := make([]byte, 32<<10)
	for lost := false; ; {
		n, err := from.Read(buffer)
		if rate := p.rate.Load(); rate > 0 {
			time.Sleep(time.Duration(n) * time.Second / time.Duration(rate))
		}
		lost = lost || lose.Load()
		if !lost && err == nil {
			_, err = to.Write(buffer[:n])
		}
		if err != nil {
			return
		}
	}
}

// cut loses everything, and tells neither side.
func (p *proxy) cut() {
	p.loseRequests.Store(true)
	p.loseReplies.Store(true)
}

// heal breaks the connections so far, and lets new ones work.
func (p *proxy) heal() {
	p.loseRequests.Store(false)
	p.loseReplies.Store(false)
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.conns {
		conn.Close()
	}
	p.conns = nil
}

func (p *proxy) used() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.conns) > 0
}
