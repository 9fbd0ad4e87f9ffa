package cluster

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"
	"google.golang.org/protobuf/proto"

	"github.com/dreydb/drey/server/internal/peerpb"
	"github.com/dreydb/drey/server/raftstore"
)

var verdictKey = []byte("dreyd/verdict")

// alarm remembers, across restarts, which members the latest comparison left
// marked as diverged. Members pass their verdicts on in their cards, and the one
// with the highest index wins.
type alarm struct {
	stable raft.StableStore
	logger *slog.Logger

	adopting sync.Mutex
	verdict  atomic.Pointer[peerpb.Verdict] // It is nil before any comparison.
}

func loadAlarm(stable raft.StableStore, logger *slog.Logger) (*alarm, error) {
	a := &alarm{stable: stable, logger: logger}
	stored, err := stable.Get(verdictKey)
	if errors.Is(err, raftstore.ErrKeyNotFound) {
		return a, nil
	}
	verdict := new(peerpb.Verdict)
	if err == nil {
		err = proto.Unmarshal(stored, verdict)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the outcome of the last comparison: %w", err)
	}
	a.show(verdict)
	return a, nil
}

// latest returns nil if there has been no comparison.
func (a *alarm) latest() *peerpb.Verdict { return a.verdict.Load() }

func (a *alarm) raisedFor(member string) bool {
	return slices.Contains(a.latest().GetDiverged(), member)
}

// adopt takes a verdict, unless it has that one or a later one.
func (a *alarm) adopt(verdict *peerpb.Verdict) {
	if verdict.GetIndex() <= a.latest().GetIndex() {
		return
	}
	a.adopting.Lock()
	defer a.adopting.Unlock()
	if verdict.GetIndex() <= a.latest().GetIndex() {
		return
	}
	stored, err := proto.Marshal(verdict)
	if err == nil {
		err = a.stable.Set(verdictKey, stored)
	}
	if err != nil {
		a.logger.Error("cannot store the outcome of a comparison", "error", err)
	}
	a.show(verdict)
}

func (a *alarm) show(verdict *peerpb.Verdict) {
	if diverged := verdict.GetDiverged(); len(diverged) > 0 {
		a.logger.Error("the members' data differs", "diverged", diverged, "index", verdict.GetIndex())
	} else if len(a.latest().GetDiverged()) > 0 {
		a.logger.Info("the members' data is the same again", "index", verdict.GetIndex())
	}
	a.verdict.Store(verdict)
}
