package replica

import (
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/server/internal/data"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

// A receipt is the outcome of the last write in a lane: its sequence as a u64, a byte
// for its place in endings, and then its value as a u64, unless that is zero.
//
// A refusal gets one too. Otherwise an attempt that was delayed could still be applied
// after its client had been told that it was not.
var endings = []Outcome{{}, {Succeeded: true}, {Err: data.ErrNotInteger}, {Err: data.ErrOverflow}}

var errSuperseded = status.Error(codes.Aborted, "a later write has used this id's lane; a lane carries one write at a time")

// once makes a write, unless it has an id that has been seen.
func (b *batch) once(id *dreyv1.WriteId, write func() (Outcome, error)) (Outcome, error) {
	b.lane = id.GetLane()
	if id == nil {
		return write()
	}
	if outcome, found, err := b.receipt(id); found || err != nil {
		return outcome, err
	}
	outcome, err := write()
	if err != nil {
		return outcome, err
	}
	ending := slices.Index(endings, Outcome{Succeeded: outcome.Succeeded, Err: outcome.Err})
	receipt := append(binary.BigEndian.AppendUint64(nil, id.GetSequence()), byte(ending))
	if outcome.Value != 0 {
		receipt = binary.BigEndian.AppendUint64(receipt, uint64(outcome.Value))
	}
	return outcome, b.private.Put(receiptKey(b.generation, id), receipt)
}

func receiptKey(generation uint64, id *dreyv1.WriteId) []byte {
	return append(rowKey(receiptRow, generation), id.GetLane()...)
}

// receipt returns the outcome of a write that is not new.
func (b *batch) receipt(id *dreyv1.WriteId) (outcome Outcome, found bool, err error) {
	receipt, err := b.private.Get(receiptKey(b.generation, id))
	if errors.Is(err, drey.ErrNotFound) && b.generation > 0 {
		receipt, err = b.private.Get(receiptKey(b.generation-1, id))
	}
	if errors.Is(err, drey.ErrNotFound) {
		return Outcome{}, false, nil
	}
	if err != nil {
		return Outcome{}, false, err
	}
	sequence := binary.BigEndian.Uint64(receipt)
	if id.GetSequence() < sequence {
		return Outcome{Err: errSuperseded}, true, nil
	}
	outcome = endings[receipt[8]]
	if value := receipt[9:]; len(value) > 0 {
		outcome.Value = int64(binary.BigEndian.Uint64(value))
	}
	return outcome, id.GetSequence() == sequence, nil
}

func (b *batch) startGeneration(generation uint64) error {
	if generation != b.generation+1 {
		return nil // it was proposed twice
	}
	b.generation, b.generationSince = generation, time.Now()
	return b.drop(drey.Range{Start: rowKey(receiptRow), End: rowKey(receiptRow, generation-1)})
}
