package stage

import (
	"errors"

	"github.com/dreydb/drey/internal/blob"
	"github.com/dreydb/drey/internal/version"
)

// The reasons why a value cannot be put.
var (
	errForeign   = errors.New("drey: the value was not staged in this store since it was opened; stage it again")
	errDiscarded = errors.New("drey: the staged value has been discarded; stage it again")
	errCommitted = errors.New("drey: the staged value has been committed already; to copy it, stage its Reader")
)

// Value is a staged value. It is safe for concurrent use.
type Value struct {
	area *Area

	// These are guarded by the area's lock.
	content Content
	holds   version.Holds // its file, if it has one
	ended   error         // why it can no longer be put, or nil
}

// Content is what a transaction writes for a staged value: Small unless that is nil,
// and otherwise Pointer.
type Content struct {
	Small   []byte
	Pointer blob.Pointer
}

// Take returns the content of a value for a write set, and adds its file to the holds
// of that. The value may be nil.
func (a *Area) Take(v *Value, by *version.Holds) (Content, error) {
	if v == nil || v.area != a {
		return Content{}, errForeign
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, file := range v.holds {
		a.set.Values.Hold(file, by)
	}
	return v.content, v.ended
}

// Committed ends a value that a commit has taken over.
func (v *Value) Committed() { v.end(errCommitted) }

// Discard ends a value, unless it has ended. If no transaction has it, its file is gone
// when this returns. The store must be open.
func (v *Value) Discard() {
	if hadFile := v.end(errDiscarded); hadFile {
		v.area.set.Collect()
		v.area.reserve.Refit()
	}
}

func (v *Value) end(why error) (hadFile bool) {
	v.area.mu.Lock()
	defer v.area.mu.Unlock()
	return v.endLocked(why)
}

func (v *Value) endLocked(why error) (hadFile bool) {
	if v.ended != nil {
		return false
	}
	hadFile = len(v.holds) > 0
	if hadFile {
		v.area.set.Values.Release(v.holds)
		delete(v.area.holding, v)
	}
	v.content, v.holds, v.ended = Content{}, nil, why
	return hadFile
}
