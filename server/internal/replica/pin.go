package replica

import (
	"context"
	"crypto/sha256"
	"hash"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/dreydb/drey"
)

// maxPins bounds the snapshots that comparisons hold open.
const maxPins = 8

var errPins = status.Error(codes.ResourceExhausted, "too many comparisons are under way; try again when one has ended")

// Pin is a snapshot of the store just after one chosen write. Every replica that
// pins the same write must hold the same, however it batched the log. Only one
// goroutine at a time may use a Pin.
type Pin struct {
	pins  *pins
	lane  string
	taken chan struct{} // Its closing publishes the fields below.

	tx    drey.Tx
	index uint64
	err   error
}

// pins is the pins of a replica that have not been released.
type pins struct {
	mu      sync.Mutex
	count   int
	waiting map[string]*Pin // by lane
}

// PinAfter has the replica take a snapshot just after the next write whose id is
// in lane. The caller must release it.
func (r *Replica) PinAfter(lane []byte) (*Pin, error) {
	p := &r.pins
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.count >= maxPins || p.waiting[string(lane)] != nil {
		return nil, errPins
	}
	pin := &Pin{pins: p, lane: string(lane), taken: make(chan struct{})}
	p.count++
	p.waiting[pin.lane] = pin
	return pin, nil
}

// wants reports whether a pin waits for a write in lane.
func (p *pins) wants(lane []byte) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(lane) > 0 && p.waiting[string(lane)] != nil
}

// take gives a snapshot to the pin that waits for lane, if there is one. No
// commit may be under way.
func (p *pins) take(lane []byte, db *drey.DB, index uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	pin := p.waiting[string(lane)]
	if pin == nil || len(lane) == 0 {
		return
	}
	delete(p.waiting, pin.lane)
	pin.index = index
	pin.tx, pin.err = db.Begin(drey.Read)
	close(pin.taken)
}

// Await waits for the write, and returns its index. A replica that passes over
// the write by restoring a snapshot never takes the pin.
func (pin *Pin) Await(ctx context.Context) (index uint64, err error) {
	select {
	case <-pin.taken:
		return pin.index, pin.err
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

// Hash returns the SHA-256 of the snapshot's stream, once Await has succeeded.
// That stream depends on no file or merge, and leaves out the keys that had
// lapsed by the log's time. It includes the private bucket, since receipts and
// pieces decide what later entries do.
func (pin *Pin) Hash(ctx context.Context) ([]byte, error) {
	sum := sha256.New()
	if _, err := pin.tx.WriteTo(hashWriter{ctx, sum}); err != nil {
		return nil, err
	}
	return sum.Sum(nil), nil
}

// hashWriter fails once its context has ended.
type hashWriter struct {
	ctx context.Context
	sum hash.Hash
}

func (w hashWriter) Write(p []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	return w.sum.Write(p)
}

// Release ends the wait or the snapshot. It must be called exactly once.
func (pin *Pin) Release() {
	p := pin.pins
	p.mu.Lock()
	defer p.mu.Unlock()
	p.count--
	if p.waiting[pin.lane] == pin {
		delete(p.waiting, pin.lane)
	} else if pin.err == nil {
		pin.tx.Rollback()
	}
}
