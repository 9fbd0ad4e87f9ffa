package dictionary

import (
	"runtime"
	"testing"

	"github.com/dreydb/drey/internal/texttest"
)

const learnerBytes = 512 << 10

// taskFor returns a task, and the count of the bytes that have been drawn from its sample.
func taskFor(sample func(func([]byte) bool), known ...*Dictionary) (Task, *int) {
	drawn := new(int)
	counted := func(yield func([]byte) bool) {
		for text := range sample {
			*drawn += len(text)
			if !yield(text) {
				return
			}
		}
	}
	return Task{Sample: counted, Bytes: 1 << 20, FileBytes: 1 << 20, Known: known, Guess: func([]byte) float64 { return 0.6 }}, drawn
}

// choose also reports whether the learner read more than it takes to try a dictionary.
func choose(l *Learner, words texttest.Language, known ...*Dictionary) (e *Encoder, hasTrained bool) {
	task, drawn := taskFor(words.Texts(seeded(9)), known...)
	return l.Choose(task), *drawn > 10*l.symbols
}

func TestLearnerKeepsItsDictionaryUntilTheDataChanges(t *testing.T) {
	bothKinds(t, func(t *testing.T, dense bool) {
		l := NewLearner(dense, learnerBytes)
		first, _ := choose(l, language)
		if first == nil || (first.dense != nil) != dense {
			t.Fatal("text got no dictionary of the right kind")
		}
		if again, hasTrained := choose(l, language, first.Dictionary); again.ID != first.ID || hasTrained {
			t.Errorf("the same data got another dictionary, or training (%t)", hasTrained)
		}
		if reopened, _ := choose(NewLearner(dense, learnerBytes), language, first.Dictionary); reopened.ID != first.ID {
			t.Error("a new learner passes over a dictionary that is as good as its own")
		}
		other := texttest.New(3, 200)
		second, _ := choose(l, other, first.Dictionary)
		if second == nil || second.ID == first.ID {
			t.Fatal("other data got no dictionary of its own")
		}
		if back, _ := choose(l, language, second.Dictionary, first.Dictionary); back.ID != first.ID {
			t.Error("the better of two known dictionaries is passed over")
		}
		if converted, _ := choose(NewLearner(!dense, learnerBytes), language, first.Dictionary); (converted.dense != nil) == dense {
			t.Error("a dictionary of the other kind is reused")
		}
	})
}

func TestAFullCacheTakesOnlyAMuchBetterDictionary(t *testing.T) {
	first, _ := choose(NewLearner(false, learnerBytes), language)
	other := texttest.New(3, 200)
	for _, c := range []struct {
		// One text in so many is in another language.
		every  int
		filled float64
		want   bool
	}{{3, 0.6, true}, {3, 0.9, false}, {1, 0.9, true}} {
		task, _ := taskFor(func(yield func([]byte) bool) {
			for i, random := 0, seeded(9); ; i++ {
				words := language
				if i%c.every == 0 {
					words = other
				}
				if !yield(words.Text(random, 200)) {
					return
				}
			}
		}, first.Dictionary)
		task.Filled = c.filled
		if taken := NewLearner(false, learnerBytes).Choose(task).ID != first.ID; taken != c.want {
			t.Errorf("%+v: a new dictionary is taken: %t", c, taken)
		}
	}
}

func TestLearnerTakesAKeptDictionaryUntriedIfItSuits(t *testing.T) {
	first, _ := choose(NewLearner(false, learnerBytes), language)
	small := train(Sample(language.Texts(seeded(9))), 16, false)
	for _, c := range []struct {
		name        string
		kept        *Dictionary
		dense, want bool
	}{
		{"suitable", first.Dictionary, false, true},
		{"of the other kind", first.Dictionary, true, false},
		{"outgrown", small, false, false},
	} {
		task, drawn := taskFor(language.Texts(seeded(9)), c.kept)
		task.Kept = c.kept
		taken := NewLearner(c.dense, learnerBytes).Choose(task).ID == c.kept.ID
		if taken != c.want || (*drawn == 0) != c.want {
			t.Errorf("a dictionary that is %s: taken is %t, after a sample of %d bytes", c.name, taken, *drawn)
		}
	}
}

func TestLearnerTrainsAgainAfterMuchData(t *testing.T) {
	l := NewLearner(false, learnerBytes)
	first, _ := choose(l, language)
	task, _ := taskFor(language.Texts(seeded(9)), first.Dictionary)
	task.Bytes = verdictBytes
	l.Choose(task)
	if _, hasTrained := choose(l, language, first.Dictionary); !hasTrained {
		t.Error("its verdict stands for ever")
	}
}

func TestLearnerGivesNoDictionaryWhereNoneWouldPay(t *testing.T) {
	bothKinds(t, func(t *testing.T, dense bool) {
		random := seeded(10)
		ofSize := func(size int) func(func([]byte) bool) {
			return func(yield func([]byte) bool) {
				for yield(texttest.Noise(random, size)) {
				}
			}
		}
		for _, c := range []struct {
			name      string
			sample    func(func([]byte) bool)
			guess     float64
			fileBytes int64
			mayTrain  bool
		}{
			{"noise", ofSize(100), 1, 1 << 20, false},
			{"noise that was guessed to shrink", ofSize(100), 0.5, 1 << 20, true},
			{"nothing", func(func([]byte) bool) {}, 0.5, 1 << 20, false},
			{"empty strings", ofSize(0), 0.5, 1 << 20, false},
			{"short strings", ofSize(MinBytes - 1), 0.5, 1 << 20, false},
			{"long strings", ofSize(MaxBytes + 1), 0.5, 1 << 20, false},
			{"a small file", language.Texts(random), 0.5, 1 << 10, true},
		} {
			l := NewLearner(dense, learnerBytes)
			task, drawn := taskFor(c.sample)
			task.Guess, task.FileBytes = func([]byte) float64 { return c.guess }, c.fileBytes
			if l.Choose(task) != nil || !c.mayTrain && *drawn > 10*l.symbols {
				t.Errorf("%s got a dictionary, or training (%d bytes drawn)", c.name, *drawn)
			}
		}
	})
}

// All that is allocated is an upper bound on what is held.
func TestTrainingStaysNearItsMemory(t *testing.T) {
	random, words := seeded(11), texttest.New(4, 600)
	text := words.Text(random, 1<<20)
	task, _ := taskFor(func(yield func([]byte) bool) {
		for yield(text[random.IntN(len(text)-200):][:200]) {
		}
	})
	task.FileBytes = 64 << 20
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	e := NewLearner(true, learnerBytes).Choose(task)
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; e == nil || used > learnerBytes*5/4 {
		t.Errorf("training allocated %d bytes, and gave a dictionary: %t", used, e != nil)
	}
}
