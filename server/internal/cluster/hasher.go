package cluster

import (
	"cmp"
	"context"
	"errors"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/dreydb/drey/server/internal/fault"
	"github.com/dreydb/drey/server/internal/peerpb"
	"github.com/dreydb/drey/server/internal/replica"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

// hashSteps is a member's answer as a hasher receives it.
type hashSteps interface {
	Recv() (*peerpb.HashResponse, error)
}

// hasher is one member's part in a comparison. Its first failure sticks.
type hasher struct {
	member  string
	timeout time.Duration
	ctx     context.Context
	cancel  context.CancelCauseFunc
	stream  hashSteps

	index uint64
	hash  []byte
	err   error
}

var (
	errSilent     = errors.New("it does not answer")
	errNotReached = errors.New("it did not apply the entry in time, or caught up from a snapshot; compare again")
)

func newHasher(ctx context.Context, member string, timeout time.Duration) *hasher {
	h := &hasher{member: member, timeout: timeout}
	h.ctx, h.cancel = context.WithCancelCause(ctx)
	return h
}

// prepare returns once the member waits for the write.
func (h *hasher) prepare(ask func(context.Context) (hashSteps, error)) {
	defer time.AfterFunc(min(h.timeout, greetingTimeout), func() { h.cancel(errSilent) }).Stop()
	h.stream, h.err = ask(h.ctx)
	h.receive()
}

// finish waits for the hash. Only reaching the write has a time limit, since
// hashing takes as long as the store is large.
func (h *hasher) finish() {
	overdue := time.AfterFunc(h.timeout, func() { h.cancel(errNotReached) })
	h.index = h.receive().GetIndex()
	overdue.Stop()
	h.hash = h.receive().GetHash()
}

func (h *hasher) receive() (step *peerpb.HashResponse) {
	if h.err == nil {
		step, h.err = h.stream.Recv()
	}
	return step
}

func (h *hasher) result() *dreyv1.MemberHash {
	result := &dreyv1.MemberHash{Name: h.member, Hash: h.hash}
	switch status.Code(h.err) {
	case codes.OK:
	case codes.Unimplemented:
		result.Unsupported, result.Problem = true, "its dreyd is too old to hash its data; upgrade it"
	case codes.Canceled:
		result.Problem = status.Convert(cmp.Or(context.Cause(h.ctx), h.err)).Message()
	default:
		result.Problem = status.Convert(h.err).Message()
	}
	return result
}

// hashStream carries the three steps of a member's answer to a hasher.
type hashStream interface {
	Context() context.Context
	Send(*peerpb.HashResponse) error
}

// serveHash is a member's side of a hasher.
func serveHash(r *replica.Replica, lane []byte, stream hashStream) error {
	pin, err := r.PinAfter(lane)
	if err != nil {
		return err
	}
	defer pin.Release()
	if err := stream.Send(new(peerpb.HashResponse)); err != nil {
		return err
	}
	index, err := pin.Await(stream.Context())
	if err != nil {
		return err
	}
	if err := stream.Send(&peerpb.HashResponse{Index: index}); err != nil {
		return err
	}
	hash, err := pin.Hash(stream.Context())
	if err != nil {
		return err
	}
	return stream.Send(&peerpb.HashResponse{Index: index, Hash: hash})
}

// localStream joins a hasher to serveHash within one member, which may have no
// route to its own port.
type localStream struct {
	ctx   context.Context
	steps chan *peerpb.HashResponse
	err   error // It is set before steps is closed.
}

func (s *localStream) Context() context.Context { return s.ctx }

// Send never blocks, since steps has room for a whole answer.
func (s *localStream) Send(step *peerpb.HashResponse) error {
	s.steps <- step
	return nil
}

func (s *localStream) Recv() (*peerpb.HashResponse, error) {
	if step, ok := <-s.steps; ok {
		return step, nil
	}
	return nil, s.err
}

func hashLocally(ctx context.Context, r *replica.Replica, lane []byte) *localStream {
	local := &localStream{ctx: ctx, steps: make(chan *peerpb.HashResponse, 3)}
	go func() {
		defer close(local.steps)
		local.err = fault.Status(serveHash(r, lane, local))
	}()
	return local
}
