// Package values tests values of any size: staging them, reading parts of them, and
// carrying them through all that a store does. Its stores have a limit of a few
// kilobytes in place of 1 GiB. The package is all tests.
package values
