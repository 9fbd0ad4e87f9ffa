package client

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"iter"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/dreydb/drey/server/internal/data"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

// repeatFor is how long after its start a write that may have been applied is
// still repeated. A cluster remembers it for at least twice that.
const repeatFor = 5 * time.Minute

var (
	errAbandoned = status.Error(codes.Unavailable, "the server did not answer, and another was found")
	errTooLate   = status.Error(codes.Aborted, "it is too late to repeat it safely")
)

// An attempt makes a call at one server. It must return once its context ends.
type attempt func(context.Context, *server) error

// atAny makes an attempt go on to the other servers if the first lacks the call, as it
// may while a cluster is being upgraded. It is for calls that change nothing.
func (p *pool) atAny(call attempt) attempt {
	return func(ctx context.Context, first *server) error {
		err := call(ctx, first)
		if status.Code(err) != codes.Unimplemented {
			return err
		}
		var others []*server
		select {
		case others = <-p.roster:
		case <-p.open.Done():
		case <-ctx.Done():
			return status.FromContextError(ctx.Err()).Err()
		}
		for _, other := range others {
			switch otherErr := call(ctx, other); status.Code(otherErr) {
			case codes.Unimplemented:
			case codes.Unavailable:
				err = otherErr
			default:
				return otherErr
			}
		}
		return err
	}
}

// retry makes attempts until one is not UNAVAILABLE.
func (p *pool) retry(ctx context.Context, stale bool, attempt attempt) error {
	p.calls.Add(1)
	defer p.calls.Add(-1)
	p.used.Store(true)
	var failingSince time.Time
	var obstacle error
	for wait := 5 * time.Millisecond; ; wait = min(2*wait, 100*time.Millisecond) {
		r := p.leader.Load()
		if stale {
			r = p.nearest.Load()
		}
		err := p.try(ctx, r, attempt)
		code := status.Code(err)
		if code == codes.Unavailable || !p.settled.Load() {
			p.askForSurvey()
		}
		if obstacle != nil && (code == codes.DeadlineExceeded || code == codes.Canceled) {
			return status.Errorf(code, "%s, after: %s", status.Convert(err).Message(), status.Convert(obstacle).Message())
		}
		if code != codes.Unavailable || p.open.Err() != nil {
			return err
		}
		obstacle = err
		if failingSince.IsZero() {
			failingSince = time.Now()
		}
		if _, bounded := ctx.Deadline(); !bounded && time.Since(failingSince) > p.options.RetryFor {
			return err
		}
		select {
		case <-time.After(wait):
		case <-r.inUse.Done():
		case <-ctx.Done(): // which the next attempt reports
		}
	}
}

func (p *pool) try(ctx context.Context, r *route, attempt attempt) error {
	if err := ctx.Err(); err != nil {
		return status.FromContextError(err).Err()
	}
	if p.alone.Load() {
		return attempt(ctx, r.server)
	}
	trying, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.inUse, cancel)()
	err := attempt(trying, r.server)
	if status.Code(err) == codes.Canceled && ctx.Err() == nil {
		return errAbandoned
	}
	return err
}

// change makes a call that changes something. It tells send whether an earlier
// attempt may have been applied.
func (p *pool) change(ctx context.Context, send func(ctx context.Context, s *server, repeat bool, option grpc.CallOption) error) error {
	start, inDoubt := time.Now(), false
	err := p.retry(ctx, false, func(ctx context.Context, s *server) error {
		if inDoubt && time.Since(start) > repeatFor {
			return errTooLate
		}
		var reached peer.Peer // is set only if the call went out
		err := send(ctx, s, inDoubt, grpc.Peer(&reached))
		inDoubt = inDoubt || err != nil && reached.Addr != nil && !refused(err)
		return err
	})
	if err != nil && inDoubt {
		return fmt.Errorf("%w: %w", ErrOutcomeUnknown, p.explain(err))
	}
	return p.explain(err)
}

// write commits a transaction, under an id by which a repeat can be told.
func (p *pool) write(ctx context.Context, txn *dreyv1.TxnRequest) (succeeded bool, err error) {
	txn.Id = p.takeLane()
	defer p.returnLane(txn.Id)
	// Refused here, it is never in doubt, whatever becomes of the connection.
	size := int64(proto.Size(txn))
	if size > data.MaxMessageBytes {
		return false, p.explain(status.Errorf(codes.ResourceExhausted, "the request is %d bytes, and a message may be at most 64 MiB", size))
	}
	err = p.change(ctx, func(ctx context.Context, s *server, repeat bool, option grpc.CallOption) error {
		p.sending.Add(size)
		defer p.sending.Add(-size)
		txn.Id.Repeat = repeat
		response, err := s.store.Txn(ctx, txn, option)
		succeeded = response.GetSucceeded()
		return err
	})
	return succeeded, err
}

func (p *pool) takeLane() (id *dreyv1.WriteId) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idleLanes) - 1; last >= 0 {
		id, p.idleLanes = p.idleLanes[last], p.idleLanes[:last]
	} else {
		id = &dreyv1.WriteId{Lane: make([]byte, data.LaneBytes)}
		rand.Read(id.Lane)
	}
	id.Sequence++
	return id
}

func (p *pool) returnLane(id *dreyv1.WriteId) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idleLanes = append(p.idleLanes, id)
}

// messages yields a stream's messages, and then its failure, if any. Only until
// the first has come can it move to another server.
func messages[T any](ctx context.Context, p *pool, stale bool, open func(context.Context, *server) (grpc.ServerStreamingClient[T], error)) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		var stream grpc.ServerStreamingClient[T]
		var message *T
		end := func() {}
		defer func() { end() }()
		err := p.retry(ctx, stale, p.atAny(func(trying context.Context, s *server) (err error) {
			end()
			streaming, cancel := context.WithCancel(ctx)
			end = cancel
			// The context ends the stream by itself, and then with the right code.
			detach := context.AfterFunc(trying, func() {
				if ctx.Err() == nil {
					cancel()
				}
			})
			stream, err = open(streaming, s)
			if err == nil {
				message, err = stream.Recv()
			}
			if !detach() && err == nil {
				return errAbandoned
			}
			return err
		}))
		for ; err == nil; message, err = stream.Recv() {
			if !yield(message, nil) {
				return
			}
		}
		if !errors.Is(err, io.EOF) {
			yield(nil, p.explain(err))
		}
	}
}
