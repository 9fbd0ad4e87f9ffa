package cluster

import (
	"io"
	"slices"
	"testing"

	"github.com/hashicorp/raft"
)

func TestLargeRequestResumesWhereItBroke(t *testing.T) {
	request := raft.AppendEntriesRequest{Term: 3, PrevLogEntry: 10, PrevLogTerm: 2, Entries: entries(11, 16, 3)}
	for _, entry := range request.Entries {
		entry.Data = make([]byte, batchBytes/2)
	}
	var b batcher
	for _, attempt := range []struct {
		name          string
		term          uint64
		held, breakAt uint64 // The follower has entries up to held, and the link breaks after breakAt.
		wantAfter     []uint64
		wantSuccess   bool
	}{
		{"the link breaks", 3, 10, 12, []uint64{10, 12}, false},
		{"it breaks further on", 3, 12, 14, []uint64{12, 14}, false},
		{"the follower was wiped", 3, 0, 99, []uint64{14}, false},
		{"it starts over", 3, 10, 14, []uint64{10, 12, 14}, false},
		{"another term starts over too", 4, 14, 99, []uint64{10, 12, 14}, true},
	} {
		request.Term = attempt.term
		var response raft.AppendEntriesResponse
		var after []uint64
		err := b.send("n1", &request, &response, func(batch *raft.AppendEntriesRequest) error {
			after = append(after, batch.PrevLogEntry)
			if batch.Entries[0].Index != batch.PrevLogEntry+1 || (batch.PrevLogTerm == 2) != (batch.PrevLogEntry == 10) {
				t.Fatalf("%s: entry %d follows %d of term %d", attempt.name, batch.Entries[0].Index, batch.PrevLogEntry, batch.PrevLogTerm)
			}
			if batch.PrevLogEntry >= attempt.breakAt {
				return io.ErrUnexpectedEOF
			}
			response.Success = batch.PrevLogEntry <= attempt.held
			attempt.held = max(attempt.held, batch.PrevLogEntry+uint64(len(batch.Entries)))
			return nil
		})
		if success := err == nil && response.Success; success != attempt.wantSuccess || !slices.Equal(after, attempt.wantAfter) {
			t.Fatalf("%s: success is %v, with batches after %v; want %v and %v", attempt.name, success, after, attempt.wantSuccess, attempt.wantAfter)
		}
	}
}
