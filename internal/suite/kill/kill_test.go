package kill

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/storetest"
)

var killRounds = flag.Int("kills", 0, "how many writers TestKilledWriterLosesNoAcknowledgedCommit kills, at the least")

// commitShape is the size of a killed writer's transactions. Commit n raises
// the sequence to n, rewrites every key of group n % groups, and leaves a
// receipt that no later commit touches.
type commitShape struct{ Keys, ValueBytes int }

const groups = 5

func (shape commitShape) key(number, i int) []byte {
	return storetest.Numbered(i*groups + number%groups)
}

func (shape commitShape) value(number, i int) []byte {
	return storetest.Noise(number*shape.Keys+i, shape.ValueBytes)
}

func receipt(number int) []byte { return fmt.Appendf(nil, "receipt%d", number) }

// commitForEver ends once the parent is gone, and printing fails.
func (shape commitShape) commitForEver(run storetest.Transactor) (err error) {
	for err == nil {
		var number uint64
		err = run(func(tx drey.Tx) (err error) {
			number, err = tx.NextSequence()
			for i := 0; i < shape.Keys && err == nil; i++ {
				err = tx.Put(shape.key(int(number), i), shape.value(int(number), i))
			}
			if err != nil {
				return err
			}
			return tx.Put(receipt(int(number)), nil)
		})
		if err == nil {
			_, err = fmt.Println(number)
		}
	}
	return err
}

// verify checks that a store holds just its first commits, and returns how many.
func (shape commitShape) verify(t *testing.T, db *drey.DB) (commits int) {
	t.Helper()
	storetest.Must(t, db.View(func(tx drey.Tx) error {
		commits = int(storetest.Need(tx.Sequence())(t))
		for number := 1; number <= commits; number++ {
			storetest.Must(t, storetest.ErrorOf(tx.Get(receipt(number))))
			for i := 0; i < shape.Keys && number > commits-groups; i++ {
				storetest.WantValue(t, tx, string(shape.key(number, i)), string(shape.value(number, i)))
			}
		}
		storetest.WantEqual(t, "keys", storetest.CountKeys(tx.Root()), commits+min(commits, groups)*shape.Keys)
		return nil
	}))
	storetest.Must(t, db.Check(t.Context()))
	return commits
}

func TestKilledWriterLosesNoAcknowledgedCommit(t *testing.T) {
	t.Parallel()
	jobs := map[string]childJob{
		"small":                   {Shape: commitShape{3, 20}},
		"several writers":         {Shape: commitShape{10, 20}, Tiny: true, ExtraWriters: 3},
		"values in the log":       {Shape: commitShape{2, 8 << 10}},
		"large values":            {Shape: commitShape{2, 100 << 10}, ExtraWriters: 2},
		"values in many files":    {Shape: commitShape{4, 600}, Tiny: true},
		"spilled":                 {Shape: commitShape{200, 20}, Tiny: true},
		"spilled with values":     {Shape: commitShape{100, 150}, Tiny: true},
		"encrypted, with flushes": {Shape: commitShape{3, 120}, Tiny: true, ExtraWriters: 1, Key: storetest.SecretKey},
	}
	each := storetest.Rounds(3)
	if *killRounds > 0 {
		each = (*killRounds-1)/(2*len(jobs)) + 1
	}
	var tally killTally
	t.Cleanup(func() {
		t.Logf("killed %d writers after %d commits, and %d recoveries", tally.writers.Load(), tally.commits.Load(), tally.recoveries.Load())
	})
	for name, job := range jobs {
		for _, noSync := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/NoSync=%t", name, noSync), func(t *testing.T) {
				t.Parallel()
				job := job
				job.Task, job.Dir, job.NoSync = writeForEver, t.TempDir(), noSync
				killRepeatedly(t, job, each, &tally)
			})
		}
	}
}

type killTally struct{ writers, commits, recoveries atomic.Int64 }

// killRepeatedly has each writer recover from the kill of the one before, and
// in every other round from a killed recovery too.
func killRepeatedly(t *testing.T, job childJob, count int, tally *killTally) {
	random, commits := rand.New(rand.NewPCG(uint64(len(t.Name())), 1)), 0
	for round := range count {
		acknowledged := killWriter(t, job, random, commits)
		tally.writers.Add(1)
		commits = job.commitsOnDisk(t)
		storetest.WantAtLeast(t, "commits that survived", commits, acknowledged)
		storetest.WantAtMost(t, "commits that survived", commits, acknowledged+1+job.ExtraWriters)
		if round%2 == 0 {
			if killRecovery(t, job, random) {
				tally.recoveries.Add(1)
			}
			storetest.WantEqual(t, "commits after a killed recovery", job.commitsOnDisk(t), commits)
		}
	}
	tally.commits.Add(int64(commits))
	s := storetest.In(t, job.Dir, drey.Options{EncryptionKey: job.Key})
	storetest.WantEqual(t, "commits that a writer finds", job.Shape.verify(t, s.DB), commits)
	s.MustCompact()
	s.Reopen()
	stats := s.Stats()
	storetest.WantEqual(t, "tables in the folder", len(s.Paths(".table")), stats.Tables)
	storetest.WantEqual(t, "value files in the folder", len(s.Paths(".values")), stats.ValueFiles)
	storetest.WantEqual(t, "logs in the folder", len(s.Paths(".log")), 0)
}

// killWriter returns the last commit that the writer acknowledged.
func killWriter(t *testing.T, job childJob, random *rand.Rand, commitsBefore int) (last int) {
	c := startChild(t, job)
	var lines []string
	for range 1 + random.IntN(min(40, 2+200/job.Shape.Keys, 1<<20/job.Shape.ValueBytes)) {
		lines = append(lines, c.line())
	}
	time.Sleep(time.Duration(random.IntN(5000)) * time.Microsecond)
	for _, line := range append(lines, c.kill()...) {
		number := storetest.Need(strconv.Atoi(line))(t)
		storetest.WantAtLeast(t, "the number of a new commit", number, commitsBefore+1)
		last = max(last, number)
	}
	return last
}

// killRecovery reports whether the kill came before Open had returned.
func killRecovery(t *testing.T, job childJob, random *rand.Rand) bool {
	job.Task, job.StallAt = holdOpen, 1+random.Int64N(10)
	c := startChild(t, job)
	defer c.kill()
	return c.line() == "stalled"
}

// commitsOnDisk verifies the store without recovering it.
func (job childJob) commitsOnDisk(t *testing.T) int {
	t.Helper()
	before := storetest.Fingerprint(t, job.Dir)
	db := storetest.Need(drey.Open(job.Dir, &drey.Options{ReadOnly: true, EncryptionKey: job.Key}))(t)
	commits := job.Shape.verify(t, db)
	storetest.Must(t, db.Close())
	storetest.WantUntouched(t, job.Dir, before)
	return commits
}

func TestRekeyKeepsTheCommitsOfAKilledWriter(t *testing.T) {
	job := childJob{Task: writeForEver, Dir: t.TempDir(), Key: storetest.SecretKey, Shape: commitShape{2, 20}}
	c := startChild(t, job)
	storetest.WantEqual(t, "the first commit", c.line(), "1")
	c.kill()
	storetest.Must(t, drey.Rekey(job.Dir, storetest.SecretKey, storetest.OtherKey))
	storetest.WantAtLeast(t, "commits", job.Shape.verify(t, storetest.In(t, job.Dir, drey.Options{EncryptionKey: storetest.OtherKey}).DB), 1)
}
