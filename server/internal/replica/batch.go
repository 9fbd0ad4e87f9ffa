package replica

import (
	"errors"
	"time"

	"github.com/hashicorp/raft"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/server/internal/data"
	"github.com/dreydb/drey/server/internal/fault"
	"github.com/dreydb/drey/server/internal/peerpb"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

var (
	// ErrFailed says nothing of a write's outcome: the other members may apply it.
	ErrFailed = status.Error(codes.Unavailable, "this member's store has failed, and it is stopping")

	errIncomplete = fault.NotApplied("the leader changed in the middle of a large write")
	errUnknown    = errors.New("a newer dreyd wrote it; upgrade this one")
)

// batch is one commit under way, and the state that it will leave.
type batch struct {
	State
	tx      drey.Tx
	private drey.Bucket
	started int64  // the store's clock
	lane    []byte // of the last entry's write, if that had an id

	recorder *recorder // of the entry being applied, while history is kept

	mustSync bool
	gated    bool
}

func (b *batch) run(tx drey.Tx, change func(*batch) error) (err error) {
	b.tx = tx
	b.private, err = tx.CreateBucket(data.Private)
	if err != nil {
		return err
	}
	if err := change(b); err != nil {
		return err
	}
	if err := b.passExpiries(); err != nil {
		return err
	}
	return b.save(b.private)
}

// apply returns an error only if this machine cannot apply the entry.
func (b *batch) apply(log *raft.Log) (Outcome, error) {
	b.lane = nil
	if log.Index <= b.Index {
		return Outcome{}, nil
	}
	if log.Term != b.Term { // so no upload will be finished
		if err := b.drop(drey.Prefix(rowKey(pieceRow))); err != nil {
			return Outcome{}, err
		}
	}
	b.Index, b.Term = log.Index, log.Term
	if log.Type != raft.LogCommand {
		return Outcome{}, nil
	}
	var entry peerpb.Entry
	if err := proto.Unmarshal(log.Data, &entry); err != nil {
		return Outcome{}, err
	}
	if len(entry.ProtoReflect().GetUnknown()) > 0 {
		return Outcome{}, errUnknown
	}
	b.time = max(b.time, entry.GetTime())
	if b.history.period > 0 {
		return b.executeRecorded(&entry)
	}
	return b.execute(&entry)
}

func (b *batch) execute(entry *peerpb.Entry) (Outcome, error) {
	switch kind := entry.GetKind().(type) {
	case *peerpb.Entry_Txn:
		return b.applyTxn(kind.Txn)
	case *peerpb.Entry_Piece:
		return b.applyPiece(kind.Piece)
	case *peerpb.Entry_Generation:
		return Outcome{}, b.startGeneration(kind.Generation)
	case *peerpb.Entry_Level:
		if kind.Level > Level {
			return Outcome{}, errUnknown
		}
		b.Level = max(b.Level, kind.Level)
	case *peerpb.Entry_History:
		return Outcome{}, b.setHistory(time.Duration(kind.History), b.Time())
	case *peerpb.Entry_Increment:
		return b.once(kind.Increment.GetId(), func() (Outcome, error) { return b.increment(kind.Increment) })
	}
	return Outcome{}, nil
}

// drop deletes a range of private rows, and writes nothing if there are none.
func (b *batch) drop(rows drey.Range) error {
	if !b.private.Cursor(rows).First() {
		return b.tx.Err()
	}
	return b.private.DeleteRange(rows)
}

func (b *batch) applyPiece(piece *peerpb.Piece) (Outcome, error) {
	if !piece.GetLast() {
		return Outcome{}, b.private.Put(rowKey(pieceRow, piece.GetUpload(), uint64(piece.GetNumber())), piece.GetData())
	}
	upload := drey.Prefix(rowKey(pieceRow, piece.GetUpload()))
	whole := make([]byte, 0, int(piece.GetNumber())*PieceBytes+len(piece.GetData()))
	var count uint32
	for _, part := range b.private.Scan(upload) {
		whole, count = append(whole, part...), count+1
	}
	if err := b.drop(upload); err != nil {
		return Outcome{}, err
	}
	if count != piece.GetNumber() {
		return Outcome{Err: errIncomplete}, nil
	}
	return b.applyTxn(append(whole, piece.GetData()...))
}

func (b *batch) applyTxn(encoded []byte) (Outcome, error) {
	var txn dreyv1.TxnRequest
	if err := proto.Unmarshal(encoded, &txn); err != nil {
		return Outcome{}, err
	}
	return b.once(txn.GetId(), func() (Outcome, error) { return b.write(&txn) })
}

func (b *batch) writer() data.Writer {
	w := data.Writer{Tx: b.tx, At: data.Moment{Time: b.Time(), Ahead: time.Duration(b.time - b.started)}}
	if b.recorder != nil {
		w.Recorder = b.recorder
	}
	return w
}

func (b *batch) write(txn *dreyv1.TxnRequest) (outcome Outcome, err error) {
	outcome.Succeeded, err = b.writer().Apply(txn)
	for _, write := range txn.GetWrites() {
		if ttl := write.GetPut().GetTtl().AsDuration(); ttl > 0 && outcome.Succeeded && err == nil {
			err = b.noteExpiry(b.Time().Add(ttl))
		}
	}
	return outcome, err
}

func (b *batch) increment(request *dreyv1.IncrementRequest) (Outcome, error) {
	value, created, err := b.writer().Increment(request)
	if errors.Is(err, data.ErrNotInteger) || errors.Is(err, data.ErrOverflow) {
		return Outcome{Err: err}, nil
	}
	if ttl := request.GetTtl().AsDuration(); ttl > 0 && created && err == nil {
		err = b.noteExpiry(b.Time().Add(ttl))
	}
	return Outcome{Succeeded: true, Value: value}, err
}

// noteExpiry records that the log's time must be moved on at an expiry.
func (b *batch) noteExpiry(at time.Time) error {
	second := at.Add(time.Millisecond - 1).Unix() // the store rounds up, too
	b.nextExpiry = min(b.nextExpiry, second)
	return b.private.Put(rowKey(expiryRow, uint64(second)), nil)
}

// passExpiries forgets the seconds that are over.
func (b *batch) passExpiries() error {
	now := time.Unix(0, b.time)
	b.mustSync = b.mustSync || b.ExpiryDue(now)
	for b.nextExpiry < now.Unix() {
		if err := b.private.Delete(rowKey(expiryRow, uint64(b.nextExpiry))); err != nil {
			return err
		}
		b.nextExpiry = firstExpiry(b.private, b.nextExpiry)
	}
	return nil
}
