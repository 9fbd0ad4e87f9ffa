package client

import (
	"context"

	"google.golang.org/grpc"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/server/internal/data"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

// Watcher reports the changes to a range of keys. It is safe for concurrent use.
type Watcher struct{ changes *inbox[drey.Change] }

// Watch follows the keys in r until ctx ends or the watcher is closed. The
// bucket need not exist yet. The watcher sees every write made after Watch
// returns, in order; a key that lapses is not reported.
//
// It never skips a change. If it falls behind, it ends with [drey.ErrLagged],
// and it also ends if its server goes. Then watch again, and read what was missed.
func (c *Client) Watch(ctx context.Context, r drey.Range) (*Watcher, error) {
	request := &dreyv1.WatchRequest{Bucket: c.path, Range: wireRange(r)}
	open := func(ctx context.Context, s *server) (grpc.ServerStreamingClient[dreyv1.WatchResponse], error) {
		return s.store.Watch(ctx, request)
	}
	changes, err := subscribe(ctx, c.pool, func(to *inbox[drey.Change]) error {
		for batch, err := range messages(to.open, c.pool, false, open) {
			if err != nil {
				return err
			}
			to.start()
			for _, change := range batch.GetChanges() {
				to.deliver(libraryChange(change))
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return &Watcher{changes}, nil
}

var changeKinds = func() map[dreyv1.Change_Kind]drey.ChangeKind {
	kinds := map[dreyv1.Change_Kind]drey.ChangeKind{}
	for kind, wire := range data.ChangeKinds {
		kinds[wire] = kind
	}
	return kinds
}()

func libraryChange(c *dreyv1.Change) drey.Change {
	change := drey.Change{
		Kind: changeKinds[c.GetKind()], Key: c.GetKey(), Expiry: expiryTime(c.GetExpiry()), Last: c.GetLast(),
		Range: data.Range(c.GetRange()),
	}
	if change.Kind == drey.KeyPut {
		change.Value = present(c.GetValue())
	}
	return change
}

// Next returns the next change, and waits for one until ctx ends.
func (w *Watcher) Next(ctx context.Context) (drey.Change, error) { return w.changes.next(ctx) }

// Close ends the watcher. Like closing the client, it wakes Next with [drey.ErrClosed].
func (w *Watcher) Close() { w.changes.end(errClosed) }
