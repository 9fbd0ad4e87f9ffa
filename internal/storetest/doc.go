// Package storetest has what the tests of the public API share, in the root
// package and under internal/suite: a [Store] that checks itself when its test
// ends, assertions, made-up rows, and ways to wait.
package storetest
