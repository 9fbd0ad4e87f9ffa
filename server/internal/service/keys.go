package service

import (
	"context"

	"github.com/dreydb/drey/server/internal/data"
	"github.com/dreydb/drey/server/internal/fault"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

// store is the services Store and Data.
type store struct {
	dreyv1.UnimplementedStoreServer
	dreyv1.UnimplementedDataServer
	backend Backend
	serving context.Context
}

func (s *store) Txn(ctx context.Context, request *dreyv1.TxnRequest) (*dreyv1.TxnResponse, error) {
	if err := data.CheckTxn(request); err != nil {
		return nil, err
	}
	succeeded, err := s.backend.Write(ctx, request)
	return &dreyv1.TxnResponse{Succeeded: succeeded}, fault.Status(err)
}

// writeOne makes a transaction of one write, and moves that write's id to it.
func (s *store) writeOne(ctx context.Context, id **dreyv1.WriteId, write *dreyv1.Write) error {
	txn := &dreyv1.TxnRequest{Id: *id, Writes: []*dreyv1.Write{write}}
	*id = nil
	_, err := s.Txn(ctx, txn)
	return err
}

func (s *store) Put(ctx context.Context, request *dreyv1.PutRequest) (*dreyv1.PutResponse, error) {
	write := &dreyv1.Write{Kind: &dreyv1.Write_Put{Put: request}}
	return new(dreyv1.PutResponse), s.writeOne(ctx, &request.Id, write)
}

func (s *store) Delete(ctx context.Context, request *dreyv1.DeleteRequest) (*dreyv1.DeleteResponse, error) {
	write := &dreyv1.Write{Kind: &dreyv1.Write_Delete{Delete: request}}
	return new(dreyv1.DeleteResponse), s.writeOne(ctx, &request.Id, write)
}

func (s *store) DeleteRange(ctx context.Context, request *dreyv1.DeleteRangeRequest) (*dreyv1.DeleteRangeResponse, error) {
	write := &dreyv1.Write{Kind: &dreyv1.Write_DeleteRange{DeleteRange: request}}
	return new(dreyv1.DeleteRangeResponse), s.writeOne(ctx, &request.Id, write)
}

func (s *store) DeleteBucket(ctx context.Context, request *dreyv1.DeleteBucketRequest) (*dreyv1.DeleteBucketResponse, error) {
	write := &dreyv1.Write{Kind: &dreyv1.Write_DeleteBucket{DeleteBucket: request}}
	return new(dreyv1.DeleteBucketResponse), s.writeOne(ctx, &request.Id, write)
}

func (s *store) Increment(ctx context.Context, request *dreyv1.IncrementRequest) (*dreyv1.IncrementResponse, error) {
	if err := data.CheckIncrement(request); err != nil {
		return nil, err
	}
	value, err := s.backend.Increment(ctx, request)
	return &dreyv1.IncrementResponse{Value: value}, fault.Status(err)
}
