package tree

import (
	"slices"
	"testing"

	"github.com/dreydb/drey/internal/row"
	"github.com/dreydb/drey/internal/table"
)

const flushBytes = 1 << 20

var policy = Sizes{MemtableBytes: flushBytes, StepBytes: flushBytes}

func runOf(id uint64, bytes int64) *Run {
	return &Run{ID: id, Slices: []Slice{{Table: &table.Table{Meta: table.Meta{FileBytes: bytes}}, Span: row.All, Share: 1}}}
}

func TestALoadKeepsFewRunsAndIsRewrittenFewTimes(t *testing.T) {
	const tiers, flushes = 4, fanIn * fanIn * fanIn * fanIn
	current, written := New(), int64(0)
	for id := range uint64(flushes) {
		current = New(append([]*Run{runOf(id+1, flushBytes)}, current.Runs...)...)
		for job := policy.Plan(NewSurvey(current, nil, 0), false); job != nil; job = policy.Plan(NewSurvey(current, nil, 0), false) {
			merged, older := current.split(job.Newest, job.Oldest)
			bytes := bytesIn(merged, row.All)
			if written += bytes; written > tiers*flushes*flushBytes {
				t.Fatalf("merges wrote %d bytes by flush %d", written, id)
			}
			current = New(slices.Concat([]*Run{runOf(job.Oldest, bytes)}, older)...)
		}
		if len(current.Runs) > tiers*(fanIn-1) || policy.Pressure(NewSurvey(current, nil, 0)) > 0 {
			t.Fatalf("%d runs after flush %d, or writers are slowed", len(current.Runs), id)
		}
	}
}

func TestOnlyGarbageDisturbsASettledTree(t *testing.T) {
	settled := New(runOf(2, flushBytes), runOf(1, 100*flushBytes))
	settled.Runs[1].Slices[0].Table.Expiries = table.Expiries{{At: 10, Bytes: 50 * flushBytes}}
	for _, idle := range []bool{false, true} {
		if job := policy.Plan(NewSurvey(settled, nil, 9), idle); job != nil {
			t.Errorf("idle %v: planned %+v", idle, job)
		}
		if job := policy.Plan(NewSurvey(settled, nil, 10), idle); job == nil || job.Oldest != 1 {
			t.Errorf("idle %v: with half expired, planned %+v", idle, job)
		}
	}
}

func TestRangeDeletesWeighInATier(t *testing.T) {
	var runs []*Run
	for id := uint64(fanIn); id > 0; id-- {
		runs = append(runs, runOf(id, flushBytes))
	}
	if policy.PlanTier(New(runs...), 0) == nil || policy.PlanTier(New(runs...), 1) != nil {
		t.Error("a tier is not exactly fanIn runs of like size")
	}
	runs[fanIn-1].Deletes = make([]Delete, 4*flushBytes/deleteBytes)
	if job := policy.PlanTier(New(runs...), 0); job != nil {
		t.Errorf("a run heavy with range deletes is merged with light ones: %+v", job)
	}
}

func TestLapsedRowsWaitForMoreUnlessTheDiskIsFull(t *testing.T) {
	lapsing := New(runOf(1, 100*flushBytes))
	for at := range int64(10) {
		meta := &lapsing.Runs[0].Slices[0].Table.Meta
		meta.Expiries = append(meta.Expiries, table.ExpiryStep{At: at + 1, Bytes: 9 * flushBytes})
	}
	for _, idle := range []bool{false, true} {
		early := NewSurvey(lapsing, nil, 4)
		if job := policy.Plan(early, idle); job != nil || policy.Pressure(early) > 0 {
			t.Errorf("idle %v: with 36%% lapsed, planned %+v or slowed writers", idle, job)
		}
		early.DiskFull = true
		if policy.Plan(early, idle) == nil || policy.Plan(NewSurvey(lapsing, nil, 5), idle) == nil {
			t.Errorf("idle %v: no merge on a full disk, or with 45%% lapsed", idle)
		}
	}
}
