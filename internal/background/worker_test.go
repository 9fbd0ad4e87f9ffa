package background_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dreydb/drey/internal/background"
	"github.com/dreydb/drey/internal/parttest"
	"github.com/dreydb/drey/internal/vfs"
	"github.com/dreydb/drey/internal/vfs/faulty"
)

// runFor runs a task for a while, and returns when each call was made. The worker
// is woken at each of wakes.
func runFor(t *testing.T, total time.Duration, task func(call int) (bool, time.Duration, error), wakes ...time.Duration) (calls []time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		w, start := background.NewWorker("test", parttest.Log), time.Now()
		for _, at := range wakes {
			time.AfterFunc(at, w.Wake)
		}
		ctx, cancel := context.WithTimeout(t.Context(), total)
		defer cancel()
		w.Run(ctx, time.Second, func(context.Context) (bool, time.Duration, error) {
			calls = append(calls, time.Since(start))
			return task(len(calls))
		})
	})
	return calls
}

func failing(err error) func(int) (bool, time.Duration, error) {
	return func(int) (bool, time.Duration, error) { return false, 0, err }
}

func TestATaskIsRepeatedWhileItWorksAndThenWaitsOrIsWoken(t *testing.T) {
	calls := runFor(t, time.Hour, func(call int) (bool, time.Duration, error) {
		if call <= 2 {
			return call == 1, 5 * time.Second, nil
		}
		return false, background.Forever, nil
	}, time.Minute)
	parttest.Equal(t, "calls", fmt.Sprint(calls), "[1s 1s 6s 1m0s]")
}

func TestRetriesBackOffToAMinuteOrToASecondInAShortage(t *testing.T) {
	for err, longest := range map[error]time.Duration{faulty.ErrIO: time.Minute, vfs.ErrShortage: time.Second} {
		calls := runFor(t, 10*time.Minute, failing(err))
		parttest.Equal(t, "the first calls", fmt.Sprint(calls[:4]), "[1s 1.1s 1.3s 1.7s]")
		parttest.Equal(t, "the last wait", calls[len(calls)-1]-calls[len(calls)-2], longest)
	}
}

func TestAWakeHastensOnlyTheRetryOfATransientFailure(t *testing.T) {
	const wake = 30 * time.Second
	for err, hastened := range map[error]bool{faulty.ErrIO: false, vfs.ErrNoSpace: true} {
		parttest.Equal(t, fmt.Sprint("retried at the wake after ", err), slices.Contains(runFor(t, time.Minute, failing(err), wake), wake), hastened)
	}
}

func TestAFailureStandsUntilSucceededAndIsReportedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := background.NewWorker("merge", parttest.Log)
		err := faulty.ErrIO
		go w.Run(t.Context(), 0, func(context.Context) (bool, time.Duration, error) {
			result := err
			err = nil
			return false, background.Forever, result
		})
		time.Sleep(time.Minute)
		parttest.WantError(t, w.TakeUnreported(), faulty.ErrIO)
		parttest.Must(t, w.TakeUnreported())
		parttest.WantError(t, w.Err(), faulty.ErrIO, "in a background merge")
		w.Succeeded()
		parttest.Must(t, w.Err())

		w.Failed(vfs.ErrNoSpace)
		parttest.WantError(t, w.Err(), vfs.ErrNoSpace)
		parttest.Must(t, w.TakeUnreported())
	})
}

func TestAMomentAgesFromWhenItWasFirstSet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m background.Moment
		parttest.Equal(t, "the wait when unset", m.Until(time.Minute), background.Forever)
		parttest.Equal(t, "it was set", m.SetIfUnset(), true)
		time.Sleep(time.Second)
		parttest.Equal(t, "it was set again", m.SetIfUnset(), false)
		parttest.Equal(t, "the wait", m.Until(time.Minute), 59*time.Second)
		m.Unset()
		parttest.Equal(t, "it is still set", m.IsSet(), false)
	})
}

func TestRetriesStartAfreshOnceATaskHasStoppedFailing(t *testing.T) {
	const failures = 12
	calls := runFor(t, 2*time.Hour, func(call int) (bool, time.Duration, error) {
		if call == failures+1 {
			return false, time.Hour, nil
		}
		return false, 0, faulty.ErrIO
	})
	parttest.Equal(t, "the wait after a new failure", calls[failures+2]-calls[failures+1], calls[1]-calls[0])
}
