package bolt

import (
	"errors"
	"runtime"
	"syscall"
	"time"
)

const retryInterval = 10 * time.Millisecond

// retryWhile repeats call for up to two seconds, while its error is temporary.
func retryWhile(temporary func(error) bool, call func() error) error {
	const patience = 2 * time.Second
	for start := time.Now(); ; time.Sleep(retryInterval) {
		if err := call(); err == nil || !temporary(err) || time.Since(start) > patience {
			return err
		}
	}
}

// isInUse reports whether Windows may have refused a call only because another
// Open, or a virus scanner, has the file open or is removing it.
func isInUse(err error) bool {
	const accessDenied, sharingViolation, deletePending = syscall.Errno(5), syscall.Errno(32), syscall.Errno(303)
	return runtime.GOOS == "windows" &&
		(errors.Is(err, accessDenied) || errors.Is(err, sharingViolation) || errors.Is(err, deletePending))
}
