package cluster

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/dreydb/drey/server/internal/connlimit"
	"github.com/dreydb/drey/server/internal/link"
	"github.com/dreydb/drey/server/internal/peerpb"
)

// port carries both Raft and the Peer service. After TLS, a caller sends a
// Greeting and is sent a reply, each after its size as a big-endian u16. The
// reply is acceptPlain, acceptFramed, or the reason for a refusal.
type port struct {
	local       *localMember
	listener    net.Listener
	raft, calls *subListener
	open        context.Context // Its end closes every connection.
	close       func()
}

const (
	greetingTimeout = 5 * time.Second
	// Connections that have not been let in yet are counted apart, so that they
	// never take the place of one that has.
	maxGreetings, maxMemberConnections = 256, 256

	acceptPlain = ""
	// acceptFramed goes only to a caller that has offered the frames of package link.
	acceptFramed = "\x01"
)

func listen(local *localMember) (*port, error) {
	listener, err := local.config.Policy.Listen(local.config.PeerListen)
	if err != nil {
		return nil, fmt.Errorf("cannot listen for members: %w", err)
	}
	open, cancel := context.WithCancel(context.Background())
	p := &port{local: local, listener: listener, open: open, raft: newSubListener(listener.Addr()), calls: newSubListener(listener.Addr())}
	p.close = func() {
		cancel()
		listener.Close()
	}
	return p, nil
}

// serve accepts connections until the port is closed.
func (p *port) serve() {
	greeting, admitted := connlimit.NewPool(maxGreetings), connlimit.NewPool(maxMemberConnections)
	for {
		conn, err := p.listener.Accept()
		if err != nil {
			if !sleep(p.open, 100*time.Millisecond) {
				return
			}
			p.local.config.Logger.Error("cannot accept a member", "error", err)
			continue
		}
		go p.handshake(greeting.Admit(p.own(conn)), admitted)
	}
}

// handshake checks a caller, and hands its connection to Raft or to gRPC, or closes it.
func (p *port) handshake(accepted *connlimit.Conn, admitted *connlimit.Pool) {
	socket := link.NewSocket(accepted)
	var conn net.Conn = socket
	if config := p.local.config.Policy.Server; config != nil {
		conn = tls.Server(conn, config)
	}
	var greeting peerpb.Greeting
	err := withinTimeout(conn, func() error {
		frame, err := readFrame(conn)
		if err == nil {
			err = proto.Unmarshal(frame, &greeting)
		}
		if err != nil {
			return err
		}
		if refusal := p.check(&greeting); refusal != nil {
			return errors.Join(refusal, writeFrame(conn, []byte(refusal.Error())))
		}
		accepted.MoveTo(admitted)
		if greeting.GetFramed() {
			return writeFrame(conn, []byte(acceptFramed))
		}
		return writeFrame(conn, []byte(acceptPlain))
	})
	if err == nil && greeting.GetFramed() {
		conn = socket.Framed(conn)
	}
	switch {
	case err != nil:
		p.local.config.Logger.Debug("refused a connection", "from", conn.RemoteAddr(), "error", err)
		conn.Close()
	case greeting.GetRaft():
		p.raft.deliver(conn)
	default:
		p.calls.deliver(conn)
	}
}

// check returns why a caller is refused, in words that are sent to it.
func (p *port) check(greeting *peerpb.Greeting) error {
	config, r := &p.local.config, p.local.raft.Load()
	switch {
	case !config.Policy.Accepts(greeting.GetToken()):
		return errors.New("the token is missing or wrong; give every member the same one")
	case greeting.GetTo() != config.Name:
		return fmt.Errorf("this address is that of %s; check --peers", config.Name)
	case r == nil && greeting.GetRaft():
		return errors.New("it has not joined yet")
	case r != nil && greeting.GetCluster() != "" && greeting.GetCluster() != r.cluster:
		return fmt.Errorf("it is in another cluster, founded by %s; empty its folder to let it join this one", r.cluster)
	}
	return nil
}

// dial connects to a member by its name.
func (p *port) dial(ctx context.Context, name string, forRaft bool) (net.Conn, error) {
	policy, address := p.local.config.Policy, p.local.addressOf(name)
	if err := policy.Allow(address); err != nil {
		return nil, err
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	socket := link.NewSocket(p.own(conn))
	conn = socket
	if policy.Server != nil {
		config := policy.Client.Clone()
		config.ServerName, _, _ = net.SplitHostPort(address)
		conn = tls.Client(conn, config)
	}
	greeting := &peerpb.Greeting{Raft: forRaft, To: name, Cluster: p.local.card().GetCluster(), Token: policy.Token, Framed: true}
	reply, err := greet(conn, greeting)
	switch {
	case err != nil:
	case reply == acceptFramed:
		return socket.Framed(conn), nil
	case reply == acceptPlain && forRaft:
		return link.Plain(conn), nil
	case reply == acceptPlain:
		return conn, nil
	default:
		err = errors.New(reply)
	}
	conn.Close()
	return nil, fmt.Errorf("%s at %s: %w", name, address, err)
}

func greet(conn net.Conn, greeting *peerpb.Greeting) (reply string, err error) {
	frame, err := proto.Marshal(greeting)
	if err != nil {
		return "", err
	}
	err = withinTimeout(conn, func() error {
		if err := writeFrame(conn, frame); err != nil {
			return err
		}
		frame, err = readFrame(conn)
		return err
	})
	return string(frame), err
}

func withinTimeout(conn net.Conn, exchange func() error) error {
	if err := conn.SetDeadline(time.Now().Add(greetingTimeout)); err != nil {
		return err
	}
	if err := exchange(); err != nil {
		return err
	}
	return conn.SetDeadline(time.Time{})
}

func writeFrame(w io.Writer, frame []byte) error {
	_, err := w.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(frame))), frame...))
	return err
}

func readFrame(r io.Reader) ([]byte, error) {
	var size uint16
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(r, frame)
	return frame, err
}

// own makes conn close with the port, so that stopping waits for no peer.
func (p *port) own(conn net.Conn) net.Conn {
	return ownedConn{conn, context.AfterFunc(p.open, func() { conn.Close() })}
}

type ownedConn struct {
	net.Conn
	disown func() bool
}

func (c ownedConn) Close() error {
	c.disown()
	return c.Conn.Close()
}

// subListener is a listener for one of the port's two uses.
type subListener struct {
	address net.Addr
	conns   chan net.Conn
	open    context.Context
	close   context.CancelFunc
}

func newSubListener(address net.Addr) *subListener {
	l := &subListener{address: address, conns: make(chan net.Conn)}
	l.open, l.close = context.WithCancel(context.Background())
	return l
}

func (l *subListener) deliver(conn net.Conn) {
	select {
	case l.conns <- conn:
	case <-l.open.Done():
		conn.Close()
	}
}

func (l *subListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.open.Done():
		return nil, net.ErrClosed
	}
}

func (l *subListener) Addr() net.Addr { return l.address }

func (l *subListener) Close() error {
	l.close()
	return nil
}
