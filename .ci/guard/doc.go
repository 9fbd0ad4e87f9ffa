// Package guard has the tests that concern the whole repository: the direction
// of imports, the recorded API, and the code and links in the docs. It is a
// module of its own, so that its tools stay out of the library's go.mod.
//
// Go's test cache does not notice changes outside a module, so run
// "go test -C .ci/guard", which is never cached.
package guard
