// Package fault turns memory faults into errors.
//
// A mapped page that cannot be read, because the disk failed or the file was
// cut short, would kill the process. debug.SetPanicOnFault makes it a panic,
// and the functions here make that an error. Whatever reads a table or a value
// file runs under Guard, or under a deferred function that calls Error.
package fault

import (
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/dreydb/drey/internal/lend"
	"github.com/dreydb/drey/internal/seal"
)

// Error returns the error for a recovered fault. Any other panic goes on.
func Error(recovered any) error {
	fault, ok := recovered.(interface{ Addr() uintptr })
	if !ok {
		panic(recovered)
	}
	if lend.Guards(fault.Addr()) {
		return lend.ErrMisused
	}
	return fmt.Errorf("%w: memory fault at %#x: a mapped file was cut short or cannot be read, "+
		"or lent bytes were changed or used after their transaction", seal.ErrCorrupt, fault.Addr())
}

// Guard runs work, and returns its error or that of a fault in it.
func Guard(work func() error) (err error) {
	defer func(previous bool) {
		debug.SetPanicOnFault(previous)
		if recovered := recover(); recovered != nil {
			err = Error(recovered)
		}
	}(debug.SetPanicOnFault(true))
	return work()
}

// Combine returns err unchanged unless other adds something. Unlike errors.Join
// it gives one line, and repeats nothing.
func Combine(err, other error) error {
	switch {
	case err == nil:
		return other
	case other == nil || errors.Is(err, other):
		return err
	}
	return fmt.Errorf("%w; also: %w", err, other)
}
