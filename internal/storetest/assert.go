package storetest

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

// Tester is what *testing.T and *rapid.T share.
type Tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Must fails the test on an error.
func Must(t Tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
}

// Need unwraps a call that must succeed, as in Need(tx.Get(key))(t).
func Need[T any](value T, err error) func(Tester) T {
	return func(t Tester) T {
		t.Helper()
		Must(t, err)
		return value
	}
}

// ErrorOf drops a call's result.
func ErrorOf[T any](_ T, err error) error { return err }

// Unless returns err, or nil if ok.
func Unless(ok bool, err error) error {
	if ok {
		return nil
	}
	return err
}

// WantError accepts only nil if want is nil.
func WantError(t Tester, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

// WantAllErrors is WantError for each of errs.
func WantAllErrors(t *testing.T, errs []error, want error) {
	t.Helper()
	for i, err := range errs {
		if !errors.Is(err, want) {
			t.Fatalf("call %d: got error %v, want %v", i, err, want)
		}
	}
}

// WantMention wants an error whose text has each of the words.
func WantMention(t Tester, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Fatalf("got error %v, want one that mentions %q", err, word)
		}
	}
}

// WantEqual fails the test unless got is want.
func WantEqual[T comparable](t Tester, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %.300s, want %.300s", what, fmt.Sprintf("%#v", got), fmt.Sprintf("%#v", want))
	}
}

// WantAtMost fails the test if got is over the limit.
func WantAtMost[T int | int64](t Tester, what string, got, limit T) {
	t.Helper()
	if got > limit {
		t.Fatalf("%s: got %d, want at most %d", what, got, limit)
	}
}

// WantAtLeast fails the test if got is under least.
func WantAtLeast[T int | int64](t Tester, what string, got, least T) {
	t.Helper()
	if got < least {
		t.Fatalf("%s: got %d, want at least %d", what, got, least)
	}
}

// PanicOf returns the error that work panics with, if any.
func PanicOf(work func()) (recovered error) {
	defer func() { recovered, _ = recover().(error) }()
	work()
	return nil
}
