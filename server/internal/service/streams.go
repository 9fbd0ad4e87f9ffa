package service

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/server/internal/data"
	"github.com/dreydb/drey/server/internal/fault"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

const (
	// batchBytes is the size of a streamed message, unless one row is larger.
	batchBytes = 64 << 10
	// rowOverheadBytes is more than the encoding adds to a row or a change.
	rowOverheadBytes = 32
)

// checkReadable refuses a value that only a program that embeds the store could
// have written.
func checkReadable(key []byte, valueBytes int64) error {
	if valueBytes <= data.MaxValueBytes {
		return nil
	}
	return fault.New(codes.ResourceExhausted, dreyv1.Reason_REASON_VALUE_SIZE,
		fmt.Sprintf("the value of %.64q is %d bytes, and the server sends at most 64 MiB; Backup includes it", key, valueBytes))
}

func (s *store) Scan(request *dreyv1.ScanRequest, stream grpc.ServerStreamingServer[dreyv1.ScanResponse]) error {
	if err := data.CheckRange(request.GetBucket(), request.GetRange()); err != nil {
		return err
	}
	return s.view(stream.Context(), request.GetStale(), bucketReading{
		path: request.GetBucket(),
		keys: func(bucket drey.Bucket) iter.Seq[[]byte] {
			return func(yield func([]byte) bool) {
				for cursor := range rows(bucket, request) {
					if !yield(cursor.Key()) {
						return
					}
				}
			}
		},
		run: func(bucket drey.Bucket) error { return sendRows(bucket, request, stream) },
	})
}

// rows yields a cursor at each row that a scan asks for.
func rows(bucket drey.Bucket, request *dreyv1.ScanRequest) iter.Seq[*drey.Cursor] {
	return func(yield func(*drey.Cursor) bool) {
		cursor := bucket.Cursor(data.Range(request.GetRange()))
		move := cursor.Next
		if request.GetReverse() {
			move = cursor.Prev
		}
		for count := uint64(0); request.GetLimit() == 0 || count < request.GetLimit(); count++ {
			if !move() || !yield(cursor) {
				return
			}
		}
	}
}

func sendRows(bucket drey.Bucket, request *dreyv1.ScanRequest, stream grpc.ServerStreamingServer[dreyv1.ScanResponse]) error {
	// The rows are lent, which is safe since Send encodes them before it returns.
	batch, size := new(dreyv1.ScanResponse), 0
	for cursor := range rows(bucket, request) {
		row := &dreyv1.Row{Key: cursor.Key()}
		if !request.GetOmitValues() {
			if err := checkReadable(row.Key, cursor.ValueSize()); err != nil {
				return err
			}
			row.Value = cursor.Value()
			if row.Value == nil {
				break // The read failed, and View returns why.
			}
		}
		rowBytes := len(row.Key) + len(row.Value) + rowOverheadBytes
		if size > 0 && size+rowBytes > batchBytes {
			if err := stream.Send(batch); err != nil {
				return err
			}
			batch, size = new(dreyv1.ScanResponse), 0
		}
		batch.Rows, size = append(batch.Rows, row), size+rowBytes
	}
	if size == 0 {
		return nil
	}
	return stream.Send(batch)
}

func (s *store) Backup(request *dreyv1.BackupRequest, stream grpc.ServerStreamingServer[dreyv1.BackupResponse]) error {
	now, err := s.backend.CatchUp(stream.Context(), request.GetStale())
	if err == nil && !now.IsZero() {
		err = s.backend.AwaitExpiry(stream.Context())
	}
	if err != nil {
		return fault.Status(err)
	}
	return fault.Status(s.backend.Dump(backupWriter{stream}))
}

type backupWriter struct {
	stream grpc.ServerStreamingServer[dreyv1.BackupResponse]
}

func (w backupWriter) Write(p []byte) (written int, err error) {
	for piece := range slices.Chunk(p, 2*batchBytes) {
		if err := w.stream.Send(&dreyv1.BackupResponse{Data: piece}); err != nil {
			return written, err
		}
		written += len(piece)
	}
	return written, nil
}

var errStopping = fault.NotApplied("the server is stopping; watch again, and read what was missed")

func (s *store) Watch(request *dreyv1.WatchRequest, stream grpc.ServerStreamingServer[dreyv1.WatchResponse]) error {
	if err := data.CheckRange(request.GetBucket(), request.GetRange()); err != nil {
		return err
	}
	if _, err := s.backend.CatchUp(stream.Context(), false); err != nil {
		return fault.Status(err)
	}
	ctx, cancel := context.WithCancelCause(stream.Context())
	defer cancel(nil)
	complete := s.backend.WatchContext()
	defer context.AfterFunc(complete, func() { cancel(context.Cause(complete)) })()
	defer context.AfterFunc(s.serving, func() { cancel(errStopping) })()

	watcher, err := s.backend.Watch(data.Range(request.GetRange()), data.Names(request.GetBucket())...)
	if err != nil {
		return fault.Status(err)
	}
	defer watcher.Close()
	for batch := new(dreyv1.WatchResponse); ; {
		if err := stream.Send(batch); err != nil {
			return err
		}
		batch, err = nextChanges(ctx, watcher)
		switch {
		case complete.Err() != nil:
			return fault.Status(context.Cause(complete))
		case ctx.Err() != nil:
			return fault.Status(context.Cause(ctx))
		case err != nil:
			return fault.Status(err)
		}
	}
}

// nextChanges waits for a commit, and returns as much of it as fills a batch.
func nextChanges(ctx context.Context, watcher *drey.Watcher) (*dreyv1.WatchResponse, error) {
	batch := new(dreyv1.WatchResponse)
	for size, last := 0, false; !last && size < batchBytes/2; {
		c, err := watcher.Next(ctx)
		if err != nil {
			return nil, err
		}
		batch.Changes, last = append(batch.Changes, data.Change(c)), c.Last
		size += len(c.Key) + len(c.Value) + len(c.Range.Start) + len(c.Range.End) + rowOverheadBytes
	}
	return batch, nil
}
