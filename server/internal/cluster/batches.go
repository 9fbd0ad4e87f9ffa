package cluster

import (
	"sync"

	"github.com/hashicorp/raft"

	"github.com/dreydb/drey/server/internal/replica"
)

// batchBytes is the size at which a request to a follower is cut short. Raft
// bounds a request only by its number of entries, which comes to 64 MiB. So much
// would fill a slow link's queue ahead of the heartbeats, and would all be sent
// again whenever the connection broke.
const batchBytes = replica.PieceBytes

// batcher sends a large request as several, and remembers how far each follower
// got when one of them failed. The zero value is ready for use.
type batcher struct {
	mu      sync.Mutex
	resumes map[raft.ServerID]position
}

// position is the last entry that a follower accepted from the leader of a term.
type position struct{ term, index uint64 }

// send passes the entries of request to deliver, a batch at a time. It stops at
// the first batch that fails or is rejected, and returns the outcome of the last.
func (b *batcher) send(to raft.ServerID, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse, deliver func(*raft.AppendEntriesRequest) error) error {
	if len(request.Entries) == 0 {
		return deliver(request)
	}
	rest := *request
	// If the follower has lost what is skipped here, it rejects the next batch.
	if resume := b.take(to); resume.term == request.Term && resume.index > request.PrevLogEntry {
		skip(&rest, min(int(resume.index-request.PrevLogEntry), len(rest.Entries)-1))
	}
	for {
		batch := rest
		batch.Entries = rest.Entries[:batchLength(rest.Entries)]
		if err := deliver(&batch); err != nil {
			b.put(to, position{request.Term, batch.PrevLogEntry})
			return err
		}
		if !response.Success || len(batch.Entries) == len(rest.Entries) {
			return nil
		}
		skip(&rest, len(batch.Entries))
	}
}

func batchLength(entries []*raft.Log) int {
	bytes := 0
	for i, entry := range entries {
		bytes += len(entry.Data)
		if bytes >= batchBytes {
			return i + 1
		}
	}
	return len(entries)
}

// skip takes the first count entries out of a request.
func skip(request *raft.AppendEntriesRequest, count int) {
	if count > 0 {
		last := request.Entries[count-1]
		request.PrevLogEntry, request.PrevLogTerm, request.Entries = last.Index, last.Term, request.Entries[count:]
	}
}

func (b *batcher) take(follower raft.ServerID) position {
	b.mu.Lock()
	defer b.mu.Unlock()
	resume := b.resumes[follower]
	delete(b.resumes, follower)
	return resume
}

func (b *batcher) put(follower raft.ServerID, resume position) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.resumes == nil {
		b.resumes = map[raft.ServerID]position{}
	}
	b.resumes[follower] = resume
}
